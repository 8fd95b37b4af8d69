#include "server/config/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/base/hex.h"

enum { READ_BYTES = 16384 };

static const char *read_all(int fd, struct buffer *text)
{
    for (;;) {
        char *end = buffer_reserve(text, READ_BYTES);
        ssize_t got = read(fd, end, READ_BYTES);
        if (got <= 0)
            return got == 0 ? nullptr : strerror(errno);
        if (memchr(end, '\0', (size_t)got))
            return "it holds zero bytes; if it is UTF-16, save it as UTF-8";
        text->len += (size_t)got;
    }
}

const char *text_file_read(const char *path, struct buffer *text)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return strerror(errno);
    size_t start = text->len;
    const char *error = read_all(fd, text);
    close(fd);

    struct slice mark = SLICE("\xef\xbb\xbf");
    if (text->len - start >= mark.len && memcmp(text->data + start, mark.data, mark.len) == 0) {
        text->len -= mark.len;
        memmove(text->data + start, text->data + start + mark.len, text->len - start);
    }
    return error;
}

bool text_next_line(struct slice *rest, struct slice *line)
{
    if (rest->len == 0)
        return false;
    size_t len = 0;
    while (len < rest->len && rest->data[len] != '\n' && rest->data[len] != '\r')
        len++;
    len += len < rest->len && rest->data[len] == '\r';
    len += len < rest->len && rest->data[len] == '\n';
    *line = (struct slice){rest->data, len};
    *rest = (struct slice){rest->data + line->len, rest->len - line->len};

    while (line->len > 0 && isspace((unsigned char)line->data[line->len - 1]))
        line->len--;
    while (line->len > 0 && isspace((unsigned char)line->data[0]))
        *line = (struct slice){line->data + 1, line->len - 1};
    return true;
}

bool text_next_word(struct slice *rest, struct slice *word)
{
    const char *start = rest->data, *limit = rest->data + rest->len;
    while (start < limit && isspace((unsigned char)*start))
        start++;
    const char *end = start;
    while (end < limit && !isspace((unsigned char)*end))
        end++;
    *word = (struct slice){start, (size_t)(end - start)};
    *rest = (struct slice){end, (size_t)(limit - end)};
    return word->len > 0;
}

bool text_fits_one_word(struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '\0' || isspace((unsigned char)text.data[i]))
            return false;
    }
    return true;
}

static bool write_all(int fd, struct slice text)
{
    for (size_t done = 0; done < text.len;) {
        ssize_t written = write(fd, text.data + done, text.len - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

static bool sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool synced = fsync(fd) == 0;
    close(fd);
    return synced;
}

bool text_file_replace(const char *path, struct slice text)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft) {
        errno = ENAMETOOLONG;
        return false;
    }
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return false;

    /* These files hold passwords: an existing one keeps its mode, and a new one is private. */
    struct stat old;
    bool replaced = (stat(path, &old) != 0 || fchmod(fd, old.st_mode & 0777) == 0) && write_all(fd, text) &&
                    fsync(fd) == 0 && rename(draft, path) == 0;
    int cause = errno;
    close(fd);
    if (replaced)
        return sync_folder(dirname(draft));
    unlink(draft);
    errno = cause;
    return false;
}

void text_append_quoted(struct buffer *text, struct slice bytes)
{
    static const char special[] = "\\\"\n\r\t\a\b", letters[] = "\\\"nrtab";

    buffer_append(text, SLICE("\""));
    for (size_t i = 0; i < bytes.len; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        const char *found = memchr(special, byte, sizeof special - 1);
        if (found) {
            buffer_append(text, (struct slice){(char[]){'\\', letters[found - special]}, 2});
        } else if (byte < ' ' || byte > '~') {
            char escape[4] = {'\\', 'x'};
            hex_write(escape + 2, &byte, 1);
            buffer_append(text, (struct slice){escape, sizeof escape});
        } else {
            buffer_append(text, (struct slice){bytes.data + i, 1});
        }
    }
    buffer_append(text, SLICE("\""));
}

void text_append_word(struct buffer *text, struct slice word)
{
    bool plain = word.len > 0;
    for (size_t i = 0; plain && i < word.len; i++)
        plain = isgraph((unsigned char)word.data[i]) && !strchr("\"'\\", word.data[i]);
    if (plain)
        buffer_append(text, word);
    else
        text_append_quoted(text, word);
}
