/* Building and describing selectors. selector_check.c applies them to commands. */
#include "server/acl/selector.h"

#include <ctype.h>

#include "server/acl/categories.h"
#include "server/config.h"
#include "server/config/text_file.h"
#include "storage/base/alloc.h"

#define BAD_SYNTAX "Syntax error"
#define UNKNOWN_NAME "Unknown command or category name in ACL"

static struct slice after(struct slice text, size_t skipped)
{
    return (struct slice){text.data + skipped, text.len - skipped};
}

static struct pattern *patterns_add(struct patterns *list, struct slice text, unsigned detail)
{
    ARRAY_RESERVE(list->items, list->capacity, list->count + 1);
    list->items[list->count] = (struct pattern){mem_strndup(text.data, text.len), detail};
    return &list->items[list->count++];
}

static struct pattern *patterns_find_or_add(struct patterns *list, struct slice text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (slice_equal(slice_of(list->items[i].text), text))
            return &list->items[i];
    }
    return patterns_add(list, text, 0);
}

static void patterns_remove(struct patterns *list, size_t index)
{
    mem_free(list->items[index].text);
    list->count--;
    memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof *list->items);
}

static void patterns_clear(struct patterns *list)
{
    for (size_t i = 0; i < list->count; i++)
        mem_free(list->items[i].text);
    mem_free(list->items);
    *list = (struct patterns){};
}

static struct patterns patterns_copy(const struct patterns *from)
{
    struct patterns copy = {};
    for (size_t i = 0; i < from->count; i++)
        patterns_add(&copy, slice_of(from->items[i].text), from->items[i].detail);
    return copy;
}

void selector_init(struct selector *selector)
{
    *selector = (struct selector){.all_channels = config.acl_pubsub_default == CHANNELS_ALL,
                                  .allowed = mem_zalloc(command_count() * sizeof(bool))};
}

void selector_init_copy(struct selector *selector, const struct selector *from)
{
    *selector = *from;
    selector->allowed = mem_alloc(command_count() * sizeof(bool));
    memcpy(selector->allowed, from->allowed, command_count() * sizeof(bool));
    selector->keys = patterns_copy(&from->keys);
    selector->channels = patterns_copy(&from->channels);
    selector->first_args = patterns_copy(&from->first_args);
    selector->rules = patterns_copy(&from->rules);
}

void selector_free(struct selector *selector)
{
    mem_free(selector->allowed);
    patterns_clear(&selector->keys);
    patterns_clear(&selector->channels);
    patterns_clear(&selector->first_args);
    patterns_clear(&selector->rules);
}

/* "~pattern", or "%RW~pattern" with either letter or both. */
static const char *add_key_pattern(struct selector *selector, struct slice rule)
{
    if (selector->all_keys)
        return "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have "
               "any effect. Try 'resetkeys' to start with an empty list of patterns";

    unsigned permission = rule.data[0] == '~' ? MAY_READ_AND_WRITE : 0;
    size_t tilde = 0;
    while (rule.data[0] == '%' && ++tilde < rule.len && rule.data[tilde] != '~') {
        int letter = toupper((unsigned char)rule.data[tilde]);
        if (letter != 'R' && letter != 'W')
            return BAD_SYNTAX;
        permission |= letter == 'R' ? MAY_READ : MAY_WRITE;
    }
    if (!permission || !text_fits_one_word(rule))
        return BAD_SYNTAX;
    struct slice pattern = after(rule, tilde < rule.len ? tilde + 1 : rule.len);
    patterns_find_or_add(&selector->keys, pattern)->detail |= permission;
    return nullptr;
}

static const char *add_channel_pattern(struct selector *selector, struct slice pattern)
{
    if (selector->all_channels)
        return "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not "
               "have any effect. Try 'resetchannels' to start with an empty list of channels";
    if (!text_fits_one_word(pattern))
        return BAD_SYNTAX;
    patterns_find_or_add(&selector->channels, pattern);
    return nullptr;
}

/* A rule replaces earlier ones for the same name, and for that command's subcommands. */
static void remember_rule(struct selector *selector, struct slice name, bool allow)
{
    for (size_t i = selector->rules.count; i-- > 0;) {
        const char *old = selector->rules.items[i].text;
        if (strncasecmp(old, name.data, name.len) == 0 && (old[name.len] == '\0' || old[name.len] == '|'))
            patterns_remove(&selector->rules, i);
    }
    for (char *c = patterns_add(&selector->rules, name, allow ? '+' : '-')->text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
}

static void set_allowed(struct selector *selector, size_t id, bool allow)
{
    selector->allowed[id] = allow;
    for (size_t i = selector->first_args.count; i-- > 0;) {
        if (selector->first_args.items[i].detail == id)
            patterns_remove(&selector->first_args, i);
    }
}

static void set_all_commands(struct selector *selector, bool allow)
{
    for (size_t id = 0; id < command_count(); id++)
        set_allowed(selector, id, allow);
    selector->starts_with_all = allow;
    patterns_clear(&selector->rules);
}

static const char *set_category(struct selector *selector, struct slice name, bool allow)
{
    const struct category_name *category = category_named(name);
    if (!category)
        return UNKNOWN_NAME;
    for (size_t id = 0; id < command_count(); id++) {
        if (command_at(id)->acl & category->bit)
            set_allowed(selector, id, allow);
    }
    return nullptr;
}

/* "select|0" allows a command that has no subcommands, with that first argument only. */
static const char *allow_first_argument(struct selector *selector, struct slice name)
{
    const char *bar = memrchr(name.data, '|', name.len);
    const struct command *command =
        bar ? command_named((struct slice){name.data, (size_t)(bar - name.data)}) : nullptr;
    if (!command)
        return UNKNOWN_NAME;
    if (command->parent)
        return "Allowing first-arg of a subcommand is not supported";
    struct slice argument = after(name, (size_t)(bar + 1 - name.data));
    if (argument.len == 0 || !text_fits_one_word(argument))
        return BAD_SYNTAX;
    if (command->has_subcommands)
        return UNKNOWN_NAME;
    patterns_add(&selector->first_args, argument, command->id);
    return nullptr;
}

static const char *set_command(struct selector *selector, struct slice name, bool allow)
{
    const struct command *command = command_named(name);
    if (!command)
        return allow ? allow_first_argument(selector, name) : UNKNOWN_NAME;
    for (size_t id = 0; id < command_count(); id++) {
        if (id == command->id || command_at(id)->parent == command)
            set_allowed(selector, id, allow);
    }
    return nullptr;
}

static const char *apply_command_rule(struct selector *selector, struct slice name, bool allow)
{
    bool is_category = name.len > 0 && name.data[0] == '@';
    const char *error =
        is_category ? set_category(selector, after(name, 1), allow) : set_command(selector, name, allow);
    if (!error)
        remember_rule(selector, name, allow);
    return error;
}

const char *selector_apply(struct selector *selector, struct slice rule)
{
    char sign = rule.len > 0 ? rule.data[0] : '\0';
    if (slice_is(rule, "allkeys") || slice_is(rule, "~*") || slice_is(rule, "resetkeys")) {
        selector->all_keys = !slice_is(rule, "resetkeys");
        patterns_clear(&selector->keys);
    } else if (slice_is(rule, "allchannels") || slice_is(rule, "&*") || slice_is(rule, "resetchannels")) {
        selector->all_channels = !slice_is(rule, "resetchannels");
        patterns_clear(&selector->channels);
    } else if (slice_is(rule, "allcommands") || slice_is(rule, "+@all")) {
        set_all_commands(selector, true);
    } else if (slice_is(rule, "nocommands") || slice_is(rule, "-@all")) {
        set_all_commands(selector, false);
    } else if (sign == '~' || sign == '%') {
        return add_key_pattern(selector, rule);
    } else if (sign == '&') {
        return add_channel_pattern(selector, after(rule, 1));
    } else if (sign == '+' || sign == '-') {
        return apply_command_rule(selector, after(rule, 1), sign == '+');
    } else if (!slice_is(rule, "alldbs")) {
        /* Valkey writes "alldbs" into the files that it saves. Here every user has all databases anyway. */
        return BAD_SYNTAX;
    }
    return nullptr;
}

void selector_describe_commands(const struct selector *selector, struct buffer *text)
{
    buffer_append(text, selector->starts_with_all ? SLICE("+@all ") : SLICE("-@all "));
    for (size_t i = 0; i < selector->rules.count; i++)
        buffer_printf(text, "%c%s ", (char)selector->rules.items[i].detail, selector->rules.items[i].text);
}

void selector_describe_keys(const struct selector *selector, struct buffer *text)
{
    static const char *const prefixes[] = {
        [MAY_READ] = "%R~", [MAY_WRITE] = "%W~", [MAY_READ_AND_WRITE] = "~"};
    if (selector->all_keys)
        buffer_append(text, SLICE("~* "));
    for (size_t i = 0; i < selector->keys.count; i++)
        buffer_printf(text, "%s%s ", prefixes[selector->keys.items[i].detail], selector->keys.items[i].text);
}

void selector_describe_channels(const struct selector *selector, struct buffer *text)
{
    if (selector->all_channels)
        buffer_append(text, SLICE("&* "));
    for (size_t i = 0; i < selector->channels.count; i++)
        buffer_printf(text, "&%s ", selector->channels.items[i].text);
}

void selector_describe(const struct selector *selector, struct buffer *text)
{
    selector_describe_keys(selector, text);
    if (!selector->all_channels)
        buffer_append(text, SLICE("resetchannels "));
    selector_describe_channels(selector, text);
    selector_describe_commands(selector, text);
}
