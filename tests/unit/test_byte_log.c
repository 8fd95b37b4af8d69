#include <criterion/criterion.h>

#include "server/replication/byte_log.h"
#include "storage/base/random.h"

enum { READERS = 3, KEEP_BYTES = 20000, STEP_BYTES_MAX = 40000, BLOCK_BYTES_MAX = 16384 };

static char byte_at(uint64_t offset)
{
    return (char)(offset * 31 + offset / 251);
}

static bool is_right(struct slice bytes, uint64_t offset)
{
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.data[i] != byte_at(offset + i))
            return false;
    }
    return true;
}

static void stage_some(struct byte_log *log)
{
    static char bytes[STEP_BYTES_MAX];
    size_t len = random_below(STEP_BYTES_MAX);
    for (size_t i = 0; i < len; i++)
        bytes[i] = byte_at(log->staged_end + i);
    byte_log_stage(log, (struct slice){bytes, len});
}

static void retract(struct byte_log *log)
{
    struct buffer taken = {};
    uint64_t staged = log->staged_end - log->end;
    byte_log_retract(log, &taken);
    cr_assert(taken.len == staged && is_right(buffer_slice(&taken), log->end));
    buffer_free(&taken);
}

static void read_some(struct log_reader *reader)
{
    for (uint64_t turns = random_below(6); turns > 0; turns--) {
        struct slice bytes = log_reader_peek(reader);
        cr_assert((bytes.len > 0) == (log_reader_left(reader) > 0) && is_right(bytes, reader->offset));
        log_reader_skip(reader, random_below(4) ? bytes.len : bytes.len / 2);
    }
}

Test(byte_log, readers_get_the_published_bytes_and_the_rest_is_freed)
{
    random_seed(1);
    struct doorbell bell = {};
    struct byte_log log = BYTE_LOG_INITIAL;
    struct log_reader readers[READERS] = {};
    byte_log_reset(&log, 1000);
    byte_log_keep(&log, KEEP_BYTES);

    for (int step = 0; step < 500; step++) {
        stage_some(&log);
        byte_log_publish(&log, log.end + random_below(log.staged_end - log.end + 1));
        if (random_below(4) == 0)
            retract(&log);
        struct log_reader *reader = &readers[random_below(READERS)];
        uint64_t back = random_below(KEEP_BYTES);
        if (!reader->log && back <= log.end - 1000)
            cr_assert(log_reader_open(reader, &log, log.end - back, &bell));
        if (reader->log)
            read_some(reader);
        if (random_below(10) == 0)
            log_reader_close(reader);
    }
    for (int i = 0; i < READERS; i++)
        log_reader_close(&readers[i]);
    uint64_t start = log.start;
    cr_assert(log.end - start >= KEEP_BYTES && log.end - start <= KEEP_BYTES + BLOCK_BYTES_MAX);
    cr_assert_not(log_reader_open(readers, &log, start - 1, &bell));
    cr_assert_not(log_reader_open(readers, &log, log.end + 1, &bell));
    byte_log_reset(&log, 0);
}
