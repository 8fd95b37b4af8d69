#include "server/admin/command_info.h"

#include "server/acl/categories.h"

/* The names of the bits of enum command_flag and enum key_flag, from the lowest. */
static const char *const flag_names[] = {
    "write",    "readonly",     "denyoom",           "admin",
    "pubsub",   "noscript",     "blocking",          "loading",
    "stale",    "skip_monitor", "skip_slowlog",      "asking",
    "fast",     "no_auth",      "no_mandatory_keys", "no_async_loading",
    "no_multi",
};
static const char *const key_flag_names[] = {
    "RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key", "incomplete", "variable_flags",
};

static size_t reply_bit_names(struct reply *reply, unsigned bits, const char *const *names, size_t name_count)
{
    size_t count = 0;
    for (size_t bit = 0; bit < name_count; bit++) {
        if (bits & 1U << bit) {
            reply_status(reply, names[bit]);
            count++;
        }
    }
    return count;
}

void command_reply_key_flags(struct reply *reply, unsigned key_flags)
{
    struct output_mark opened = reply_open(reply);
    reply_close_set(reply, opened,
                    reply_bit_names(reply, key_flags, key_flag_names, COUNT_OF(key_flag_names)));
}

/* What clients from before key specifications read: one range of keys, and whether that misses any. */
struct key_range {
    int first;
    int last;
    int step;
    bool movable;
};

static struct key_range key_range_of(const struct command *command)
{
    struct key_range range = {};
    for (const struct key_spec *spec = command->keys; spec < command->keys + command_key_spec_count(command);
         spec++) {
        int last = spec->last < 0 ? spec->last : spec->index + spec->last;
        bool is_fixed = spec->search == KEYS_IN_RANGE && !spec->keyword;
        if (is_fixed && range.first == 0)
            range = (struct key_range){spec->index, last, spec->step, range.movable};
        else if (is_fixed && spec->step == 1 && spec->index == range.last + 1)
            range.last = last;
        else
            range.movable = true;
        range.movable |= (spec->flags & KEY_INCOMPLETE) != 0;
    }
    return range;
}

static void reply_flags(struct reply *reply, const struct command *command, bool movable_keys)
{
    struct output_mark opened = reply_open(reply);
    size_t count = reply_bit_names(reply, command->flags, flag_names, COUNT_OF(flag_names));
    bool allow_busy = command->flags & CMD_ALLOW_BUSY;
    if (movable_keys)
        reply_status(reply, "movablekeys");
    if (allow_busy)
        reply_status(reply, "allow_busy");
    reply_close_set(reply, opened, count + movable_keys + allow_busy);
}

static void reply_categories(struct reply *reply, uint32_t categories)
{
    reply_set(reply, (size_t)__builtin_popcount(categories));
    for (size_t i = 0; i < category_count; i++) {
        if (categories & category_names[i].bit)
            buffer_printf(&reply->output.bytes, "+@%s\r\n", category_names[i].name);
    }
}

static void reply_tips(struct reply *reply, const char *tips)
{
    struct output_mark opened = reply_open(reply);
    size_t count = 0;
    for (; tips && *tips; count++) {
        size_t len = strcspn(tips, " ");
        reply_bulk(reply, (struct slice){tips, len});
        tips += len + strspn(tips + len, " ");
    }
    reply_close_set(reply, opened, count);
}

/* Starts one half of a key specification; `fields` pairs must follow. */
static void open_search(struct reply *reply, const char *half, const char *type, size_t fields)
{
    reply_text(reply, half);
    reply_map(reply, 2);
    reply_text(reply, "type");
    reply_text(reply, type);
    reply_text(reply, "spec");
    reply_map(reply, fields);
}

static void reply_number_field(struct reply *reply, const char *name, int value)
{
    reply_text(reply, name);
    reply_integer(reply, value);
}

static void reply_key_spec(struct reply *reply, const struct key_spec *spec)
{
    reply_map(reply, 3);
    reply_text(reply, "flags");
    command_reply_key_flags(reply, spec->flags);

    if (spec->search == KEYS_UNKNOWN) {
        open_search(reply, "begin_search", "unknown", 0);
        open_search(reply, "find_keys", "unknown", 0);
        return;
    }
    if (spec->keyword) {
        open_search(reply, "begin_search", "keyword", 2);
        reply_text(reply, "keyword");
        reply_text(reply, spec->keyword);
        reply_number_field(reply, "startfrom", spec->index);
    } else {
        open_search(reply, "begin_search", "index", 1);
        reply_number_field(reply, "index", spec->index);
    }
    if (spec->search == KEYS_IN_RANGE) {
        open_search(reply, "find_keys", "range", 3);
        reply_number_field(reply, "lastkey", spec->last);
        reply_number_field(reply, "keystep", spec->step);
        reply_number_field(reply, "limit", spec->share);
    } else {
        open_search(reply, "find_keys", "keynum", 3);
        reply_number_field(reply, "keynumidx", 0);
        reply_number_field(reply, "firstkey", 1);
        reply_number_field(reply, "keystep", spec->step);
    }
}

size_t command_subcommand_count(const struct command *command)
{
    size_t count = 0;
    for (size_t id = 0; command->has_subcommands && id < command_count(); id++)
        count += command_at(id)->parent == command;
    return count;
}

void command_reply_info(struct reply *reply, const struct command *command)
{
    struct key_range range = key_range_of(command);
    reply_array(reply, 10);
    reply_text(reply, command->name);
    reply_integer(reply, command->arity);
    reply_flags(reply, command, range.movable);
    reply_integer(reply, range.first);
    reply_integer(reply, range.last);
    reply_integer(reply, range.step);
    reply_categories(reply, command->acl);
    reply_tips(reply, command->tips);

    size_t specs = command_key_spec_count(command);
    reply_set(reply, specs);
    for (size_t i = 0; i < specs; i++)
        reply_key_spec(reply, &command->keys[i]);

    if (!command->has_subcommands) {
        reply_set(reply, 0);
        return;
    }
    reply_array(reply, command_subcommand_count(command));
    for (size_t id = 0; id < command_count(); id++) {
        if (command_at(id)->parent == command)
            command_reply_info(reply, command_at(id));
    }
}

size_t command_key_spec_count(const struct command *command)
{
    if (command->flags & CMD_HIDDEN_KEYS)
        return 0;
    size_t count = 0;
    while (count < KEY_SPECS_MAX && command->keys[count].search != KEYS_NONE)
        count++;
    return count;
}
