#include "server/commands/stream/add_options.h"

#include "storage/types/limits.h"

enum { DEFAULT_LIMIT_BLOCKS = 100, DEFAULT_LIMIT_FALLBACK = 10000, DEFAULT_LIMIT_MAX = 1000000 };

struct parser {
    struct call *call;
    struct add_options *options;
    int index; /* Of the next argument. */
    bool has_limit;
    bool has_references;
};

enum outcome { OPTION_READ, OPTION_UNKNOWN, OPTION_FAILED };

static bool fail(const struct parser *parser, const char *error)
{
    reply_error(parser->call->reply, error);
    return false;
}

static enum outcome outcome_of(bool succeeded)
{
    return succeeded ? OPTION_READ : OPTION_FAILED;
}

static const struct slice *take(struct parser *parser)
{
    return &parser->call->argv[parser->index++];
}

/* Takes the next argument if it is `word` and at least `values` arguments follow it. */
static inline bool take_word(struct parser *parser, const char *word, int values)
{
    if (parser->index + values >= parser->call->argc || !slice_is(parser->call->argv[parser->index], word))
        return false;
    parser->index++;
    return true;
}

static bool take_amount(struct parser *parser, uint64_t *amount, const char *if_negative)
{
    int64_t value;
    if (!arg_integer(parser->call, *take(parser), &value, nullptr))
        return false;
    *amount = (uint64_t)value;
    return value >= 0 || fail(parser, if_negative);
}

static bool take_threshold(struct parser *parser, enum stream_trim_by by)
{
    struct stream_trim *trim = &parser->options->trim;
    if (trim->by != STREAM_TRIM_NOTHING)
        return fail(parser, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    trim->by = by;
    trim->approximate = take_word(parser, "~", 1);
    if (!trim->approximate)
        take_word(parser, "=", 1);
    if (by == STREAM_TRIM_BY_ID)
        return stream_arg_id(parser->call, *take(parser), &trim->min_id);
    return take_amount(parser, &trim->max_length, "ERR The MAXLEN argument must be >= 0.");
}

static enum outcome take_trim_option(struct parser *parser)
{
    struct stream_trim *trim = &parser->options->trim;
    if (take_word(parser, "maxlen", 1))
        return outcome_of(take_threshold(parser, STREAM_TRIM_BY_LENGTH));
    if (take_word(parser, "minid", 1))
        return outcome_of(take_threshold(parser, STREAM_TRIM_BY_ID));
    if (take_word(parser, "limit", 1)) {
        parser->has_limit = true;
        return outcome_of(take_amount(parser, &trim->limit, "ERR The LIMIT argument must be >= 0."));
    }
    if (parser->has_references ||
        !stream_parse_references(parser->call->argv[parser->index], &trim->references))
        return OPTION_UNKNOWN;
    parser->has_references = true;
    parser->index++;
    return OPTION_READ;
}

static bool take_producer(struct parser *parser, bool with_token)
{
    struct add_options *options = parser->options;
    if (options->producer)
        return fail(parser, "ERR syntax error, IDMP/IDMPAUTO specified multiple times");
    options->producer = take(parser);
    if (options->producer->len == 0)
        return fail(parser, with_token ? "ERR syntax error, IDMP requires a non-empty producer ID"
                                       : "ERR syntax error, IDMPAUTO requires a non-empty producer ID");
    if (!with_token)
        return true;
    options->token = take(parser);
    return options->token->len > 0 ||
           fail(parser, "ERR syntax error, IDMP requires a non-empty idempotent ID");
}

static enum outcome take_add_option(struct parser *parser)
{
    if (take_word(parser, "nomkstream", 0)) {
        parser->options->must_exist = true;
        return OPTION_READ;
    }
    if (take_word(parser, "idmpauto", 1))
        return outcome_of(take_producer(parser, false));
    if (take_word(parser, "idmp", 2))
        return outcome_of(take_producer(parser, true));
    return take_trim_option(parser);
}

static bool read_id(struct parser *parser, struct slice text)
{
    struct add_options *options = parser->options;
    bool open_seq;
    if (!stream_id_parse(text, 0, &options->id, &open_seq))
        return fail(parser, ERR_STREAM_ID);
    options->id_choice = open_seq ? ID_AUTOMATIC_SEQ : ID_GIVEN;
    /* Redis's own logs have such commands, with the id that was generated. */
    if (options->producer && !(parser->call->flags & CALL_REPLAYED))
        return fail(parser, "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
    return true;
}

static uint64_t default_limit(void)
{
    int64_t block_entries = type_limits.stream_node_max_entries;
    if (block_entries == 0)
        return DEFAULT_LIMIT_FALLBACK;
    if (block_entries > DEFAULT_LIMIT_MAX / DEFAULT_LIMIT_BLOCKS)
        return DEFAULT_LIMIT_MAX;
    return (uint64_t)block_entries * DEFAULT_LIMIT_BLOCKS;
}

static bool settle_limit(const struct parser *parser, bool needs_threshold)
{
    struct stream_trim *trim = &parser->options->trim;
    if (trim->by == STREAM_TRIM_NOTHING && trim->limit > 0)
        return fail(parser, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (trim->by == STREAM_TRIM_NOTHING && needs_threshold)
        return fail(parser, "ERR syntax error, XTRIM must be called with a trimming strategy");

    if (trim->approximate) {
        if (!parser->has_limit)
            trim->limit = default_limit();
        return true;
    }
    /* Redis's own logs turn "~" into "=" and leave the LIMIT in, without meaning. */
    trim->limit = 0;
    return !parser->has_limit || parser->call->flags & CALL_REPLAYED ||
           fail(parser, "ERR syntax error, LIMIT cannot be used without the special ~ option");
}

bool add_options_parse(struct call *call, struct add_options *options)
{
    *options = (struct add_options){};
    struct parser parser = {call, options, .index = 2};
    while (parser.index < call->argc && !slice_is(call->argv[parser.index], "*")) {
        enum outcome outcome = take_add_option(&parser);
        if (outcome == OPTION_FAILED)
            return false;
        if (outcome == OPTION_UNKNOWN) {
            if (!read_id(&parser, call->argv[parser.index]))
                return false;
            break;
        }
    }
    options->id_index = parser.index;
    return settle_limit(&parser, false);
}

bool add_options_parse_trim(struct call *call, struct add_options *options)
{
    *options = (struct add_options){};
    struct parser parser = {call, options, .index = 2};
    while (parser.index < call->argc) {
        enum outcome outcome = take_trim_option(&parser);
        if (outcome == OPTION_UNKNOWN)
            return fail(&parser, ERR_SYNTAX);
        if (outcome == OPTION_FAILED)
            return false;
    }
    return settle_limit(&parser, true);
}
