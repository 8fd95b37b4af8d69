/* The server's log, in Redis's line format. Any thread may write to it.
 * Control characters in a message are escaped, so users' text cannot forge a line. */
#pragma once

enum log_level { LOG_DEBUG, LOG_VERBOSE, LOG_NOTICE, LOG_WARNING, LOG_NOTHING };

void log_set_level(enum log_level level);

/* Appends to `path` from now on; an empty path means standard output. On failure errno says why. */
bool log_set_file(const char *path);

/* For a crash handler, which can only write to it directly. */
int log_descriptor(void);

[[gnu::format(printf, 2, 3)]]
void log_write(enum log_level level, const char *format, ...);
