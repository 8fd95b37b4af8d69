#include "server/replication/download.h"

#include <errno.h>
#include <unistd.h>

#include "server/persistence/files.h"
#include "server/persistence/load.h"
#include "server/replication/replicas.h"
#include "storage/base/clock.h"

enum { COPY_BYTES = 256 * 1024, SIGN_OF_LIFE_US = 500000 };

struct download {
    struct wire *wire;
    struct snapshot_progress *progress;
    struct snapshot_head head;
    int64_t last_sign_of_life_us;
    struct room *room;
    int fd;
    uint64_t file_bytes;
};

static bool begin(struct download *download)
{
    if (!handshake_read_snapshot_head(download->wire, &download->head))
        return false;
    download->progress->total_bytes = download->head.size;
    download->last_sign_of_life_us = clock_steady_us();
    return true;
}

static ssize_t read_socket(void *context, char *to, size_t len)
{
    struct download *download = context;
    struct snapshot_progress *progress = download->progress;
    uint64_t left = (uint64_t)(progress->total_bytes - progress->read_bytes);
    if (progress->total_bytes >= 0 && len > left)
        len = left;
    ssize_t received = len ? wire_read(download->wire, to, len) : 0;
    if (received < 0) {
        errno = EIO;
        return -1;
    }
    progress->read_bytes += received;
    progress->last_input_us = download->wire->last_input_us;
    replication_counters.input_bytes += (uint64_t)received;
    return received;
}

/* Empty lines tell the primary that the load is getting on. */
static bool give_sign_of_life(void *context, [[maybe_unused]] uint64_t bytes)
{
    struct download *download = context;
    int64_t now_us = clock_steady_us();
    if (now_us - download->last_sign_of_life_us < SIGN_OF_LIFE_US)
        return true;
    download->last_sign_of_life_us = now_us;
    return wire_write(download->wire, SLICE("\n"));
}

/* A source that has a size must be used up. */
static bool load(struct wire *wire, const struct rdb_source *source, struct rdb_dataset *dataset)
{
    struct buffer error = {};
    bool loaded = rdb_load(source, dataset, &error) ||
                  wire_fail(wire, "its snapshot is bad %.*s", SLICE_ARGS(buffer_slice(&error)));
    buffer_free(&error);
    if (loaded && source->size && dataset->consumed != source->size)
        loaded = wire_fail(wire, "its snapshot is shorter than announced");
    if (!loaded)
        rdb_dataset_free(dataset);
    return loaded;
}

static bool expect_mark(struct wire *wire, const char *mark)
{
    char found[REPLICATION_ID_LEN];
    for (size_t len = 0; len < sizeof found;) {
        ssize_t received = wire_read(wire, found + len, sizeof found - len);
        if (received < 0)
            return false;
        len += (size_t)received;
    }
    return memcmp(found, mark, sizeof found) == 0 || wire_fail(wire, "the snapshot has no end mark");
}

bool download_directly(struct wire *wire, struct snapshot_progress *progress, struct rdb_dataset *dataset)
{
    struct download download = {wire, progress};
    if (!begin(&download))
        return false;
    bool has_mark = download.head.size < 0;
    uint64_t size = has_mark ? 0 : (uint64_t)download.head.size;
    if (!load(wire, &(struct rdb_source){read_socket, give_sign_of_life, &download, size}, dataset))
        return false;
    if (!has_mark)
        return true;
    wire_unread(wire, buffer_slice(&dataset->surplus));
    if (expect_mark(wire, download.head.mark))
        return true;
    rdb_dataset_free(dataset);
    return false;
}

/* Returns how many of the received bytes surely belong to the snapshot, and says whether it ends with them.
 */
static size_t sure_bytes(struct download *download, struct slice received, bool *is_complete)
{
    if (download->head.size >= 0) {
        *is_complete = download->progress->read_bytes == download->head.size;
        return received.len;
    }
    const char *mark = memmem(received.data, received.len, download->head.mark, REPLICATION_ID_LEN);
    *is_complete = mark;
    if (!mark)
        return received.len > REPLICATION_ID_LEN ? received.len - REPLICATION_ID_LEN : 0;
    const char *rest = mark + REPLICATION_ID_LEN;
    wire_unread(download->wire, (struct slice){rest, (size_t)(received.data + received.len - rest)});
    return (size_t)(mark - received.data);
}

static bool copy_to_file(struct download *download, struct buffer *received)
{
    for (bool is_complete = false; !is_complete;) {
        ssize_t len = read_socket(download, buffer_reserve(received, COPY_BYTES), COPY_BYTES);
        if (len < 0)
            return false;
        received->len += (size_t)len;
        size_t sure = sure_bytes(download, buffer_slice(received), &is_complete);
        int error = file_write_at(download->fd, (struct slice){received->data, sure}, download->file_bytes);
        if (error)
            return wire_fail(download->wire, "cannot write its snapshot to a file: %s", strerror(error));
        download->file_bytes += sure;
        received->len -= sure;
        memmove(received->data, received->data + sure, received->len);
    }
    return true;
}

static ssize_t read_file(void *context, char *to, size_t len)
{
    const struct download *download = context;
    room_make(download->room, len);
    return read(download->fd, to, len);
}

static bool note_file_progress(void *context, uint64_t bytes)
{
    struct download *download = context;
    give_sign_of_life(download, bytes);
    load_expect(download->file_bytes);
    load_note_bytes(bytes);
    return !*download->wire->cancelled;
}

static void make_room(void *context, size_t bytes)
{
    room_make(((struct download *)context)->room, bytes);
}

bool download_by_file(struct wire *wire, struct snapshot_progress *progress, int fd, struct room *room,
                      struct rdb_dataset *dataset)
{
    struct download download = {wire, progress, .room = room, .fd = fd};
    struct buffer received = {};
    bool is_copied = begin(&download) && copy_to_file(&download, &received);
    buffer_free(&received);
    struct rdb_source source = {read_file, note_file_progress, &download, download.file_bytes,
                                .before_key = make_room};
    return is_copied && load(wire, &source, dataset);
}
