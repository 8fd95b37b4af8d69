#include "server/persistence/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "server/config.h"
#include "server/persistence/files.h"

enum { END_BYTES = 4096 };

static void name_of_note(char name[FILE_NAME_BYTES])
{
    snprintf(name, FILE_NAME_BYTES, "%s.snapshots", config.appendfilename);
}

static void append_line(struct buffer *text, uint64_t fingerprint, enum lineage lineage)
{
    buffer_printf(text, "%016" PRIx64 " %s\n", fingerprint,
                  lineage == LINEAGE_COVERED ? "covered" : "succeeds");
}

/* Not by the CRC: over a file that ends with its own, that is always the same. */
uint64_t lineage_fingerprint(int directory, const char *name)
{
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    off_t size = lseek(fd, 0, SEEK_END);
    uint64_t fingerprint = (uint64_t)size;
    const off_t starts[] = {0, size > END_BYTES ? size - END_BYTES : 0};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        char bytes[END_BYTES];
        ssize_t len = pread(fd, bytes, sizeof bytes, starts[i]);
        fingerprint = XXH3_64bits_withSeed(bytes, len > 0 ? (size_t)len : 0, fingerprint);
    }
    close(fd);
    return fingerprint | 1;
}

static bool is_listed_as(const struct buffer *note, uint64_t fingerprint, enum lineage lineage)
{
    struct buffer line = {};
    append_line(&line, fingerprint, lineage);
    bool found = note->len && memmem(note->data, note->len, line.data, line.len);
    buffer_free(&line);
    return found;
}

enum lineage lineage_of(int directory, uint64_t fingerprint)
{
    char name[FILE_NAME_BYTES];
    name_of_note(name);
    struct buffer note = {};
    enum lineage lineage = file_read(directory, name, &note) == ENOENT ? LINEAGE_FOREIGN : LINEAGE_UNKNOWN;
    if (is_listed_as(&note, fingerprint, LINEAGE_COVERED))
        lineage = LINEAGE_COVERED;
    else if (is_listed_as(&note, fingerprint, LINEAGE_SUCCEEDS))
        lineage = LINEAGE_SUCCEEDS;
    buffer_free(&note);
    return lineage;
}

int lineage_record(int directory, uint64_t fingerprint, enum lineage lineage, uint64_t current)
{
    char name[FILE_NAME_BYTES];
    name_of_note(name);
    struct buffer note = {};
    if (fingerprint)
        append_line(&note, fingerprint, lineage);
    enum lineage of_current =
        current && current != fingerprint ? lineage_of(directory, current) : LINEAGE_UNKNOWN;
    if (of_current == LINEAGE_COVERED || of_current == LINEAGE_SUCCEEDS)
        append_line(&note, current, of_current);
    int error = file_replace(directory, name, buffer_slice(&note));
    buffer_free(&note);
    return error;
}
