/* Writing files so that a crash leaves either the old one or the whole new one. Functions that return an int
 * give 0 or an errno value. Names are relative to the descriptor of a directory. */
#pragma once

#include <limits.h>

#include "net/output.h"

enum { FILE_MODE = 0644, FILE_NAME_BYTES = NAME_MAX + 1 };

/* Starts at `*done`, and moves it past what it managed to write. */
int file_write_output(int fd, const struct output *output, struct output_position *done);
int file_write(int fd, struct slice bytes);
int file_write_at(int fd, struct slice bytes, uint64_t offset);

/* Takes all the bytes, or returns false with errno set. */
typedef bool file_writer(void *context, struct slice bytes);

/* Give all of a file, or a part of it, to `write`. */
int file_copy(int fd, file_writer *write, void *context);
int file_copy_part(int fd, uint64_t offset, uint64_t len, file_writer *write, void *context);

/* A file under a temporary name, which is the same each time so that crashes do not pile them up. */
struct draft {
    int directory;
    int fd;
    char name[FILE_NAME_BYTES];
    uint64_t size;
    uint64_t flushed;
};

/* `kind` keeps apart drafts of the same file that may exist together. */
int draft_open(struct draft *draft, int directory, const char *kind, const char *final_name);
void draft_remove(int directory, const char *kind, const char *final_name);

/* Fits a struct snapshot_sink. It starts write-back as it goes, so that the final sync is short. */
bool draft_write(void *context, struct slice bytes);

int draft_sync(struct draft *draft);

/* Renames a synced draft, and syncs its directory. */
int draft_commit(struct draft *draft, const char *final_name);

/* Call it in any case. It removes a draft that was not committed. */
void draft_close(struct draft *draft);

/* All those steps, for a small file. */
int file_replace(int directory, const char *name, struct slice contents);

/* Claims a name in the working directory for as long as the returned descriptor is open. Returns -1 with
 * errno set to EWOULDBLOCK if another server has claimed it. */
int file_claim(const char *name);

/* Both return -1, with errno set, on failure. The second makes a temporary file in that directory. */
int file_open_working_directory(void);
int file_open_nameless(void);

/* Appends a whole file. */
int file_read(int directory, const char *name, struct buffer *contents);

/* All zero for a missing file. */
struct file_facts {
    bool exists;
    uint64_t size;
    int64_t modified_ns;
};

struct file_facts file_facts(int directory, const char *name);

/* Whether it names a file in its directory, and leaves room for the prefixes and suffixes that are added. */
bool file_name_is_plain(struct slice name);

/* As strerror(), but it also explains a claim that failed. */
const char *file_error_text(int error);
