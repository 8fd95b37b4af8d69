/* Makes up nearly valid commands from the rows' syntax, which mutating bytes would take long to find. */
#pragma once

#include "storage/base/buffer.h"

/* Appends one inline command, with its line end. It draws on storage/base/random.h. */
void invent_command(struct buffer *line);
