#include "server/command.h"

#include <ctype.h>
#include <stdlib.h>

#include "storage/base/alloc.h"
#include "storage/base/number.h"

enum { INDEX_BITS = 11, INDEX_SIZE = 1 << INDEX_BITS, COMMAND_NAME_MAX = 48 };

/* A place in the open-addressed index of names. */
struct name_slot {
    const struct command *command;
    uint64_t signature;
    uint8_t len;
    bool signature_suffices; /* The name is all letters, and no longer than its signature. */
};

static struct command *commands;
static size_t count;
static size_t capacity;
static struct name_slot name_index[INDEX_SIZE];

void command_register(const char *group, const struct command *rows, size_t row_count)
{
    ARRAY_RESERVE(commands, capacity, count + row_count);
    for (size_t i = 0; i < row_count; i++) {
        commands[count] = rows[i];
        commands[count++].group = group;
    }
}

/* Up to eight of a name's bytes, from both ends, with letters in lower case. The name is not empty. */
static inline uint64_t signature_of(struct slice name)
{
    const uint8_t *bytes = (const uint8_t *)name.data;
    uint64_t word = name.len >= 4
                        ? (uint64_t)load_u32(bytes) << 32 | load_u32(bytes + name.len - 4)
                        : (uint64_t)bytes[0] << 16 | (uint64_t)bytes[name.len / 2] << 8 | bytes[name.len - 1];
    return word | 0x2020202020202020;
}

static inline size_t first_slot(uint64_t signature, size_t len)
{
    return (signature + len) * 0x9e3779b97f4a7c15 >> (64 - INDEX_BITS);
}

static inline const struct command *find_name(struct slice name)
{
    if (unlikely(name.len == 0))
        return nullptr;
    uint64_t signature = signature_of(name);
    for (size_t slot = first_slot(signature, name.len); name_index[slot].command;
         slot = (slot + 1) % INDEX_SIZE) {
        const struct name_slot *found = &name_index[slot];
        if (likely(found->signature == signature && found->len == name.len) &&
            (found->signature_suffices || slice_is(name, found->command->spelling)))
            return found->command;
    }
    return nullptr;
}

static void index_command(const struct command *command)
{
    struct slice name = slice_of(command->spelling);
    CHECK(name.len <= UINT8_MAX && !find_name(name));
    uint64_t signature = signature_of(name);
    size_t slot = first_slot(signature, name.len);
    while (name_index[slot].command)
        slot = (slot + 1) % INDEX_SIZE;
    bool all_letters = strspn(command->spelling, "abcdefghijklmnopqrstuvwxyz") == name.len;
    name_index[slot] = (struct name_slot){command, signature, (uint8_t)name.len,
                                          all_letters && name.len <= sizeof signature};
}

static uint32_t implied_categories(const struct command *command)
{
    uint32_t flags = command->flags;
    uint32_t categories = flags & CMD_FAST ? ACL_FAST : ACL_SLOW;
    if (flags & CMD_WRITE)
        categories |= ACL_WRITE;
    if (flags & CMD_READONLY && !(command->acl & ACL_SCRIPTING))
        categories |= ACL_READ;
    if (flags & CMD_ADMIN)
        categories |= ACL_ADMIN | ACL_DANGEROUS;
    if (flags & CMD_PUBSUB)
        categories |= ACL_PUBSUB;
    if (flags & CMD_BLOCKING)
        categories |= ACL_BLOCKING;
    return categories;
}

static bool always_has_one_key(const struct command *command)
{
    const struct key_spec *spec = &command->keys[0];
    return spec->search == KEYS_IN_RANGE && !spec->keyword && spec->last == 0 &&
           spec->index < abs(command->arity) && command->keys[1].search == KEYS_NONE;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct command *)a)->name, ((const struct command *)b)->name);
}

void command_table_setup(void)
{
    CHECK(count < INDEX_SIZE / 2);
    qsort(commands, count, sizeof *commands, by_name);
    for (size_t id = 0; id < count; id++) {
        struct command *command = &commands[id];
        command->id = (uint16_t)id;
        command->acl |= implied_categories(command);
        command->flags |= command->most_growth ? CMD_GROWS : 0;
        command->has_one_key = always_has_one_key(command);
        command->spelling = command->name;
        index_command(command);

        /* A container sorts before its subcommands. */
        const char *bar = strchr(command->name, '|');
        const struct command *parent =
            bar ? command_named((struct slice){command->name, (size_t)(bar - command->name)}) : nullptr;
        if (parent) {
            command->parent = parent;
            commands[parent->id].has_subcommands = true;
        }
    }
}

size_t command_count(void)
{
    return count;
}

const struct command *command_at(size_t id)
{
    return &commands[id];
}

static int compare_with_name(const void *key, const void *command)
{
    const struct slice *name = key;
    const char *own = ((const struct command *)command)->name;
    size_t own_len = strlen(own);
    int order = strncasecmp(name->data, own, name->len < own_len ? name->len : own_len);
    return order ? order : (name->len > own_len) - (name->len < own_len);
}

const struct command *command_named(struct slice name)
{
    return bsearch(&name, commands, count, sizeof *commands, compare_with_name);
}

const char *command_rename(struct slice old, struct slice new)
{
    const struct command *found = find_name(old);
    if (!found || found->parent)
        return "No such command in rename-command";
    if (find_name(new) && find_name(new) != found)
        return "Target command name already exists";
    if (new.len > UINT8_MAX || memchr(new.data, '\0', new.len))
        return "the new name must be at most 255 bytes, none of them zero";

    struct command *command = &commands[found->id];
    char *spelling = mem_strndup(new.data, new.len);
    for (char *c = spelling; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (command->spelling != command->name)
        mem_free((char *)command->spelling);
    command->spelling = spelling;

    memset(name_index, 0, sizeof name_index);
    for (size_t id = 0; id < count; id++) {
        if (*commands[id].spelling)
            index_command(&commands[id]);
    }
    return nullptr;
}

[[gnu::noinline]] static const struct command *find_subcommand(struct slice container, struct slice word)
{
    char name[COMMAND_NAME_MAX] = {};
    if (container.len + 1 + word.len > sizeof name)
        return nullptr;
    char *bar = slice_copy(name, container);
    *bar = '|';
    return find_name((struct slice){name, (size_t)(slice_copy(bar + 1, word) - name)});
}

const struct command *command_lookup(const struct slice *argv, int argc)
{
    const struct command *command = find_name(argv[0]);
    if (unlikely(!command || command->parent))
        return nullptr;
    if (unlikely(command->has_subcommands && argc > 1))
        return find_subcommand(slice_of(command->name), argv[1]);
    return command;
}

/* The index just after the spec's keyword, or 0. A negative start searches backwards from the end. */
static int after_keyword(const struct key_spec *spec, const struct slice *argv, int argc)
{
    int direction = spec->index < 0 ? -1 : 1;
    size_t len = strlen(spec->keyword);
    for (int i = spec->index < 0 ? argc + spec->index : spec->index; i > 0 && i < argc - 1; i += direction) {
        if (argv[i].len == len && strncasecmp(argv[i].data, spec->keyword, len) == 0)
            return i + 1;
    }
    return 0;
}

static bool visit_spec(const struct key_spec *spec, const struct slice *argv, int argc, key_visitor *visit,
                       void *context)
{
    int64_t first = spec->keyword ? after_keyword(spec, argv, argc) : spec->index;
    if (first == 0 || first >= argc)
        return true;

    int64_t last;
    if (spec->search == KEYS_AFTER_COUNT) {
        int64_t key_count;
        if (!int_parse(argv[first++], &key_count) || key_count < 0 || key_count > argc)
            return false;
        last = first + (key_count - 1) * spec->step;
    } else if (spec->last >= 0) {
        last = first + spec->last;
    } else {
        last = first + (argc - first) / (spec->share ? spec->share : 1) + spec->last;
    }
    if (last >= argc)
        return false;
    for (int64_t i = first; i <= last; i += spec->step)
        visit(context, (int)i, spec->flags);
    return true;
}

bool command_visit_keys(const struct command *command, const struct slice *argv, int argc, key_visitor *visit,
                        void *context)
{
    if (command->find_keys) {
        command->find_keys(argv, argc, visit, context);
        return true;
    }
    for (int i = 0; i < KEY_SPECS_MAX && command->keys[i].search != KEYS_NONE; i++) {
        if (command->keys[i].search != KEYS_UNKNOWN &&
            !visit_spec(&command->keys[i], argv, argc, visit, context))
            return false;
    }
    return true;
}
