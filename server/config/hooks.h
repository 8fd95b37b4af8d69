/* The `parse`, `format` and `apply` functions of the settings that belong to no other module. */
#pragma once

#include "storage/base/buffer.h"

const char *hook_parse_dir(struct slice text);
void hook_format_dir(struct buffer *text);

const char *hook_parse_output_limits(struct slice text);
void hook_format_output_limits(struct buffer *text);

const char *hook_parse_notify_flags(struct slice text);
void hook_format_notify_flags(struct buffer *text);

const char *hook_parse_percentiles(struct slice text);
void hook_format_percentiles(struct buffer *text);

/* What "shards 0" means on this machine. */
int64_t hook_default_shards(void);

const char *hook_apply_shards(void);
const char *hook_apply_loglevel(void);
const char *hook_apply_logfile(void);
