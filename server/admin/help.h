/* A container's HELP subcommand, written from the syntax and summary of its rows. */
#pragma once

#include "server/call.h"

/* The handler of a row such as "client|help". */
void help_from_rows(struct call *call);
