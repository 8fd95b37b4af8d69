#include "server/observe/redact.h"

#include "server/config/setting.h"

/* Whether `word` stands `distance` places before the argument. */
static bool follows(const struct call *call, int index, int distance, const char *word)
{
    return index > distance && slice_is(call->argv[index - distance], word);
}

static bool is_secret(const struct call *call, int index)
{
    struct slice name = slice_of(call->command->name);
    if (slice_is(name, "auth"))
        return index >= 1;
    if (slice_is(name, "acl|setuser") || slice_is(name, "acl|getuser") || slice_is(name, "acl|deluser"))
        return index >= 2;
    if (slice_is(name, "hello"))
        return follows(call, index, 1, "auth") || follows(call, index, 2, "auth");
    if (slice_is(name, "migrate"))
        return index > 6 && (follows(call, index, 1, "auth") || follows(call, index, 1, "auth2") ||
                             follows(call, index, 2, "auth2"));
    if (slice_is(name, "config|set") && index >= 3) {
        /* At any position, since a missing value shifts the pairs. */
        const struct setting *setting = setting_named(call->argv[index - 1]);
        return setting && (setting->flags & SETTING_SENSITIVE);
    }
    return false;
}

struct slice redacted_argument(const struct call *call, int index)
{
    return is_secret(call, index) ? SLICE("(redacted)") : call->argv[index];
}
