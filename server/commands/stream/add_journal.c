#include "server/commands/stream/add_journal.h"

#include "storage/base/alloc.h"

enum { TRIM_WORDS_MAX = 4, JOURNAL_STACK_ARGS = 32 };

/* Writes the arguments of an exact trim with the outcome that `trim` just had, and returns their count.
 * They hold whatever the boundaries of the blocks are where the journal is replayed. */
static int describe_trim(struct slice words[TRIM_WORDS_MAX], char text[STREAM_ID_TEXT_MAX],
                         const struct stream *stream, const struct stream_trim *trim,
                         struct stream_id last_removed)
{
    int count = 0;
    bool spares = trim->references == STREAM_ONLY_ACKNOWLEDGED;
    if (trim->references != STREAM_KEEP_REFERENCES)
        words[count++] = spares ? SLICE("ACKED") : SLICE("DELREF");

    /* Where entries were spared, a length does not say which went. At the highest id, all that could did. */
    bool by_id = spares && stream_id_increment(&last_removed);
    words[count++] = by_id ? SLICE("MINID") : SLICE("MAXLEN");
    words[count++] = SLICE("=");
    words[count++] = by_id ? stream_id_format(text, last_removed)
                           : (struct slice){text, uint_format(text, spares ? 0 : stream->length)};
    return count;
}

void stream_journal_trim(struct call *call, const struct stream *stream, const struct stream_trim *trim,
                         struct stream_trimmed trimmed)
{
    char text[STREAM_ID_TEXT_MAX];
    struct slice effect[2 + TRIM_WORDS_MAX] = {SLICE("XTRIM"), call->argv[1]};
    call_journal(call, effect, 2 + describe_trim(effect + 2, text, stream, trim, trimmed.last_id));
}

/* Journals the stream's last entry, with the trim that followed if that removed anything. */
static void journal_entry(struct call *call, const struct stream *stream, const struct stream_fields *fields,
                          const struct stream_trim *trim, struct stream_trimmed trimmed)
{
    size_t item_count = fields->count * 2, capacity = 3 + TRIM_WORDS_MAX + item_count;
    struct slice on_stack[JOURNAL_STACK_ARGS];
    struct slice *effect = capacity <= JOURNAL_STACK_ARGS ? on_stack : mem_alloc(capacity * sizeof *effect);

    char threshold[STREAM_ID_TEXT_MAX], id[STREAM_ID_TEXT_MAX];
    int count = 0;
    effect[count++] = SLICE("XADD");
    effect[count++] = call->argv[1];
    if (trimmed.count > 0)
        count += describe_trim(effect + count, threshold, stream, trim, trimmed.last_id);
    effect[count++] = stream_id_format(id, stream->last_id);
    memcpy(effect + count, fields->items, item_count * sizeof *effect);
    call_journal(call, effect, count + (int)item_count);
    if (effect != on_stack)
        mem_free(effect);
}

void stream_journal_addition(struct call *call, const struct stream *stream,
                             const struct stream_fields *fields, const struct add_options *options,
                             struct stream_trimmed trimmed)
{
    if (!options->producer) {
        journal_entry(call, stream, fields, &options->trim, trimmed);
        return;
    }
    /* A client may not give both an id and a token, and may record a token only while its entry exists. */
    journal_entry(call, stream, fields, &options->trim, (struct stream_trimmed){});
    char id[STREAM_ID_TEXT_MAX];
    struct slice record[] = {SLICE("XIDMPRECORD"), call->argv[1], *options->producer, *options->token,
                             stream_id_format(id, stream->last_id)};
    call_journal(call, record, COUNT_OF(record));
    if (trimmed.count > 0)
        stream_journal_trim(call, stream, &options->trim, trimmed);
}
