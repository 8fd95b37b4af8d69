/* Prometheus's text format, translated from INFO's. Only the fields that metrics.c lists are shown. */
#pragma once

#include "storage/base/buffer.h"

void metrics_write(struct slice info, struct buffer *text);
