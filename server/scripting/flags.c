#include "server/scripting/flags.h"

#include "server/command.h"
#include "storage/base/alloc.h"

/* In the order of their bits. */
static const char *const flag_names[] = {"no-writes", "allow-oom", "allow-stale", "no-cluster",
                                         "allow-cross-slot-keys"};

unsigned script_flag_named(struct slice name, bool any_case)
{
    for (size_t i = 0; i < COUNT_OF(flag_names); i++) {
        if (any_case ? slice_is(name, flag_names[i]) : slice_equal(name, slice_of(flag_names[i])))
            return 1U << i;
    }
    return 0;
}

uint32_t script_flags_for_command(unsigned flags)
{
    if (flags & SCRIPT_NO_WRITES)
        return 0;
    if (flags & SCRIPT_UNDECLARED)
        return CMD_MAY_REPLICATE;
    return CMD_WRITE | CMD_MAY_REPLICATE | (flags & SCRIPT_ALLOW_OOM ? 0 : CMD_DENYOOM);
}

void script_flags_reply(struct reply *reply, unsigned flags)
{
    reply_set(reply, (size_t)__builtin_popcount(flags & ~SCRIPT_UNDECLARED));
    for (size_t i = 0; i < COUNT_OF(flag_names); i++) {
        if (flags & 1U << i)
            reply_status(reply, flag_names[i]);
    }
}

static bool has_shebang(struct slice source)
{
    return slice_starts_with(source, SLICE("#!"));
}

struct slice shebang_skip(struct slice source)
{
    const char *line_end = has_shebang(source) ? memchr(source.data, '\n', source.len) : nullptr;
    return line_end ? (struct slice){line_end, source.len - (size_t)(line_end - source.data)} : source;
}

enum shebang_status shebang_parse(struct slice source, struct shebang *shebang)
{
    *shebang = (struct shebang){};
    if (!has_shebang(source))
        return SHEBANG_ABSENT;
    size_t len = source.len - shebang_skip(source).len;
    if (len == 0 || memchr(source.data, '\0', len))
        return SHEBANG_UNENDED;
    shebang->line = mem_strndup(source.data, len);
    return request_split_line(shebang->line, len, &shebang->words) ? SHEBANG_FOUND : SHEBANG_MALFORMED;
}

void shebang_free(struct shebang *shebang)
{
    mem_free(shebang->words.items);
    mem_free(shebang->line);
}
