/* Whether a selector allows a command. */
#include "server/acl/selector.h"
#include "storage/base/glob.h"

static bool allows_command(const struct selector *selector, const struct command *command,
                           const struct slice *argv, int argc)
{
    if (selector->allowed[command->id] || (command->flags & CMD_NO_AUTH))
        return true;
    for (size_t i = 0; argc > 1 && i < selector->first_args.count; i++) {
        const struct pattern *first = &selector->first_args.items[i];
        if (first->detail == command->id && strlen(first->text) == argv[1].len &&
            strncasecmp(first->text, argv[1].data, argv[1].len) == 0)
            return true;
    }
    return false;
}

/* One pattern must give all that is needed. A command that only learns of a key's existence, type or size
 * needs neither permission, but still a pattern that matches. */
static bool allows_key(const struct selector *selector, struct slice key, unsigned key_flags)
{
    unsigned needed = (key_flags & KEY_ACCESS ? MAY_READ : 0) |
                      (key_flags & (KEY_INSERT | KEY_UPDATE | KEY_DELETE) ? MAY_WRITE : 0);
    for (size_t i = 0; i < selector->keys.count; i++) {
        const struct pattern *pattern = &selector->keys.items[i];
        if ((pattern->detail & needed) == needed && glob_match(slice_of(pattern->text), key))
            return true;
    }
    return false;
}

struct key_check {
    const struct selector *selector;
    const struct slice *argv;
    int denied_argument;
};

static void check_key(void *context, int index, unsigned key_flags)
{
    struct key_check *check = context;
    if (!check->denied_argument && !(key_flags & KEY_NOT_KEY) &&
        !allows_key(check->selector, check->argv[index], key_flags))
        check->denied_argument = index;
}

/* A pattern to subscribe to must be spelled exactly as an allowed one. */
bool selector_allows_channel(const struct selector *selector, struct slice channel, bool is_pattern)
{
    for (size_t i = 0; i < selector->channels.count; i++) {
        struct slice allowed = slice_of(selector->channels.items[i].text);
        if (is_pattern ? slice_equal(allowed, channel) : glob_match(allowed, channel))
            return true;
    }
    return selector->all_channels;
}

/* The index of the first channel that is not allowed, or zero. Unsubscribing is always allowed. */
static int denied_channel(const struct selector *selector, const struct command *command,
                          const struct slice *argv, int argc)
{
    struct slice name = slice_of(command->name);
    bool is_pattern = slice_is(name, "psubscribe");
    int end = 0;
    if (slice_is(name, "publish") || slice_is(name, "spublish"))
        end = 2;
    else if (is_pattern || slice_is(name, "subscribe") || slice_is(name, "ssubscribe"))
        end = argc;
    for (int i = 1; i < end; i++) {
        if (!selector_allows_channel(selector, argv[i], is_pattern))
            return i;
    }
    return 0;
}

struct denial selector_check(const struct selector *selector, const struct command *command,
                             const struct slice *argv, int argc)
{
    if (!allows_command(selector, command, argv, argc))
        return (struct denial){DENIED_COMMAND};

    if (!selector->all_keys) {
        /* With a malformed count of keys the command fails before it touches any. */
        struct key_check check = {selector, argv};
        bool well_formed = command_visit_keys(command, argv, argc, check_key, &check);
        if (well_formed && check.denied_argument)
            return (struct denial){DENIED_KEY, check.denied_argument};
    }
    if (!selector->all_channels && (command->flags & CMD_PUBSUB)) {
        int argument = denied_channel(selector, command, argv, argc);
        if (argument)
            return (struct denial){DENIED_CHANNEL, argument};
    }
    return (struct denial){DENIED_NOTHING};
}

bool selector_reads_all_keys(const struct selector *selector)
{
    for (size_t i = 0; i < selector->keys.count; i++) {
        if ((selector->keys.items[i].detail & MAY_READ) && strcmp(selector->keys.items[i].text, "*") == 0)
            return true;
    }
    return selector->all_keys;
}

bool selector_is_unrestricted(const struct selector *selector)
{
    return selector->all_keys && selector->all_channels && !memchr(selector->allowed, false, command_count());
}
