#include "server/commands/bulks.h"

/* The allocator serves blocks up to 128 KB from its free lists, and larger ones much more slowly. */
enum { BLOB_BYTES_MAX = 120 * 1024 };

void bulks_pass_on_blob(struct bulks bulks)
{
    struct blob *blob = bulks.blob;
    blob_set_len(blob, (size_t)(bulks.at - blob->data));
    /* The limits on a client's output count only the bytes in use, so a blob must not hide many more. */
    if (bulks.end - bulks.at > bulks.at - blob->data)
        reply_raw(bulks.reply, blob_slice(blob));
    else
        output_append_blob(&bulks.reply->output, blob);
    blob_release(blob);
}

struct bulks bulks_move_on(struct bulks bulks, size_t needed)
{
    /* Guesses that the rest will be like those just written, with an eighth to spare. */
    const char *start = bulks.blob ? bulks.blob->data : bulks.end - OUTPUT_NEW_BLOB_MIN;
    size_t mean = ((size_t)(bulks.at - start) + needed) / (bulks.left_before - bulks.left + 1);
    size_t bytes = needed + (bulks.left - 1) * (mean + mean / 8);
    if (bytes > BLOB_BYTES_MAX)
        bytes = needed > BLOB_BYTES_MAX / 2 ? needed : BLOB_BYTES_MAX;
    bulks_end(bulks);

    if (bytes <= OUTPUT_NEW_BLOB_MIN)
        return bulks_begin(bulks.reply, bulks.left);
    struct blob *blob = blob_new(bytes);
    return (struct bulks){bulks.reply, blob->data, blob->data + bytes, blob, bulks.left, bulks.left};
}
