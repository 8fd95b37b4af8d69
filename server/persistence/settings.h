/* The `parse`, `format` and `apply` functions of the settings for snapshots and the append-only file. */
#pragma once

#include "storage/base/buffer.h"

const char *persistence_parse_save_rules(struct slice text);
void persistence_format_save_rules(struct buffer *text);

/* Checks the file names and the shutdown options, and has all of the settings taken up. */
const char *persistence_apply_settings(void);

/* Redis saves unless it is told not to, and its stock file turns the append-only file off without a word
 * about saving. So a config file like that gets Redis's rules, lest it lose all data. */
void persistence_default_save_rules(void);
