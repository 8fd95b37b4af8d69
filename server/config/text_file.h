/* The line-based files that operators edit: config files and ACL files. */
#pragma once

#include "storage/base/buffer.h"

/* Appends a whole file, without its byte order mark; "-" is standard input. Returns nullptr, or the reason
 * for failure. */
const char *text_file_read(const char *path, struct buffer *text);

/* Takes the next line from `rest`, without its LF, CRLF or CR and the blanks around it. False at the end. */
bool text_next_line(struct slice *rest, struct slice *line);

/* The same for a run of bytes between blanks. It knows no quotes. */
bool text_next_word(struct slice *rest, struct slice *word);

/* Whether it has no blank and no zero byte, and so survives being written to a file without quotes. */
bool text_fits_one_word(struct slice text);

/* Replaces a file so that a crash leaves either the old or the new one. On failure errno says why. */
bool text_file_replace(const char *path, struct slice text);

/* Appends bytes in double quotes, escaped so that request_split_line() reads them back. */
void text_append_quoted(struct buffer *text, struct slice bytes);

/* The same, but with quotes only if they are needed. */
void text_append_word(struct buffer *text, struct slice word);
