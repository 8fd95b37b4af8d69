#include "server/persistence/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/base/alloc.h"
#include "storage/rdb/crc64.h"

enum { COPY_BYTES = 256 * 1024, WRITE_BACK_BYTES = 4 << 20, WRITE_VECTORS_MAX = 256 };

int file_write_output(int fd, const struct output *output, struct output_position *done)
{
    while (done->total < output_size(output)) {
        struct iovec vectors[WRITE_VECTORS_MAX];
        ssize_t written = writev(fd, vectors, output_gather(output, *done, vectors, WRITE_VECTORS_MAX));
        if (written < 0 && errno != EINTR)
            return errno;
        output_advance(output, done, written > 0 ? (size_t)written : 0);
    }
    return 0;
}

int file_write(int fd, struct slice bytes)
{
    struct output output = output_of(bytes);
    return file_write_output(fd, &output, &(struct output_position){});
}

int file_write_at(int fd, struct slice bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = pwrite(fd, bytes.data + done, bytes.len - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return errno;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

int file_copy_part(int fd, uint64_t offset, uint64_t len, file_writer *write, void *context)
{
    char *block = mem_alloc(len < COPY_BYTES ? len : COPY_BYTES);
    int error = 0;
    for (uint64_t done = 0; done < len && !error;) {
        ssize_t got =
            pread(fd, block, len - done < COPY_BYTES ? len - done : COPY_BYTES, (off_t)(offset + done));
        if (got > 0 && write(context, (struct slice){block, (size_t)got}))
            done += (uint64_t)got;
        else
            error = got == 0 ? EIO : errno;
    }
    mem_free(block);
    return error;
}

int file_copy(int fd, file_writer *write, void *context)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? file_copy_part(fd, 0, (uint64_t)status.st_size, write, context) : errno;
}

int file_open_nameless(void)
{
    int fd = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    /* Not every file system can do that in one step. */
    char name[] = "temp-nameless-XXXXXX";
    fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0)
        unlink(name);
    return fd;
}

static void draft_name(char name[FILE_NAME_BYTES], const char *kind, const char *final_name)
{
    snprintf(name, FILE_NAME_BYTES, "temp-%s-%s", kind, final_name);
}

void draft_remove(int directory, const char *kind, const char *final_name)
{
    char name[FILE_NAME_BYTES];
    draft_name(name, kind, final_name);
    unlinkat(directory, name, 0);
}

int draft_open(struct draft *draft, int directory, const char *kind, const char *final_name)
{
    *draft = (struct draft){.directory = directory};
    draft_name(draft->name, kind, final_name);
    draft->fd = openat(directory, draft->name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
    return draft->fd < 0 ? errno : 0;
}

bool draft_write(void *context, struct slice bytes)
{
    struct draft *draft = context;
    int error = file_write(draft->fd, bytes);
    draft->size += bytes.len;
    if (draft->size - draft->flushed >= WRITE_BACK_BYTES) {
        sync_file_range(draft->fd, (off_t)draft->flushed, 0, SYNC_FILE_RANGE_WRITE);
        draft->flushed = draft->size;
    }
    errno = error;
    return !error;
}

int draft_sync(struct draft *draft)
{
    return fdatasync(draft->fd) == 0 ? 0 : errno;
}

int draft_commit(struct draft *draft, const char *final_name)
{
    if (renameat(draft->directory, draft->name, draft->directory, final_name) != 0)
        return errno;
    draft->name[0] = '\0';
    /* Some file systems cannot sync a directory, and say so with EINVAL. */
    return fsync(draft->directory) == 0 || errno == EINVAL ? 0 : errno;
}

void draft_close(struct draft *draft)
{
    if (draft->fd < 0)
        return;
    if (draft->name[0])
        unlinkat(draft->directory, draft->name, 0);
    close(draft->fd);
}

int file_replace(int directory, const char *name, struct slice contents)
{
    struct draft draft;
    int error = draft_open(&draft, directory, "new", name);
    error = error ? error : file_write(draft.fd, contents);
    error = error ? error : draft_sync(&draft);
    error = error ? error : draft_commit(&draft, name);
    draft_close(&draft);
    return error;
}

/* The claim is a lock on one byte of the directory, chosen by the name. So it needs no lock file, outlasts
 * the renaming of the file, and ends with the process. A directory takes only read locks, which do not
 * exclude each other; but each holder can then ask whether there is another. */
int file_claim(const char *name)
{
    int fd = file_open_working_directory();
    if (fd < 0)
        return -1;
    struct flock mine = {
        .l_type = F_RDLCK, .l_start = (off_t)(crc64_update(0, slice_of(name)) >> 2), .l_len = 1};
    struct flock other = mine;
    other.l_type = F_WRLCK;
    /* A file system without locks is used unlocked. */
    if (fcntl(fd, F_OFD_SETLK, &mine) != 0 || fcntl(fd, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK)
        return fd;
    close(fd);
    errno = EWOULDBLOCK;
    return -1;
}

int file_open_working_directory(void)
{
    return open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool append_to_buffer(void *buffer, struct slice bytes)
{
    buffer_append(buffer, bytes);
    return true;
}

int file_read(int directory, const char *name, struct buffer *contents)
{
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = file_copy(fd, append_to_buffer, contents);
    close(fd);
    return error;
}

struct file_facts file_facts(int directory, const char *name)
{
    struct stat status;
    /* A file that cannot be examined is not missing: opening it will say what is wrong. */
    if (fstatat(directory, name, &status, 0) != 0)
        return (struct file_facts){.exists = errno != ENOENT};
    return (struct file_facts){true, (uint64_t)status.st_size,
                               status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec};
}

bool file_name_is_plain(struct slice name)
{
    const size_t spare_bytes = 16;
    return name.len > 0 && name.len + spare_bytes < NAME_MAX && !memchr(name.data, '/', name.len) &&
           !memchr(name.data, '\\', name.len) && !memchr(name.data, '\0', name.len);
}

const char *file_error_text(int error)
{
    return error == EWOULDBLOCK ? "another server is using it" : strerror(error);
}
