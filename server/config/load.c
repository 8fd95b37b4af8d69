/* Reads the config file and the flags. Every failure here ends the process with a message. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/request.h"
#include "server/acl/file.h"
#include "server/acl/users.h"
#include "server/config.h"
#include "server/config/machine.h"
#include "server/config/setting.h"
#include "server/config/text_file.h"
#include "server/config/usage.h"
#include "server/memory/policy.h"
#include "storage/base/alloc.h"
#include "storage/base/log.h"

enum { INCLUDE_DEPTH_MAX = 16 };

struct config config;

/* A `user` line. It waits until all settings are known, since some of them bear on it. */
struct user_line {
    char *place;
    struct buffer words; /* Quoted again. */
};

/* By row: the settings that the file or the flags have named. */
static bool *mentioned;

static struct {
    struct user_line *items;
    size_t count;
    size_t capacity;
} user_lines;

/* Where a directive came from. */
struct origin {
    const char *file; /* nullptr for a flag. */
    size_t line;
    unsigned depth;
};

static void load_file(const char *path, const struct origin *includer);

/* The caller frees it. Only the directive's name is repeated, since its value may be a password. */
static char *place_of(const struct origin *origin, struct slice name)
{
    const char *equals_sign = memchr(name.data, '=', name.len);
    if (equals_sign)
        name.len = (size_t)(equals_sign + 1 - name.data);
    struct buffer place = {};
    if (origin->file)
        buffer_printf(&place, "%s, line %zu: '%.*s'%c", origin->file, origin->line, SLICE_ARGS(name), '\0');
    else
        buffer_printf(&place, "'--%.*s'%c", SLICE_ARGS(name), '\0');
    return place.data;
}

/* _Exit() keeps a leak checker from adding to the message. */
[[noreturn]] static void fail(const char *place, struct slice cause)
{
    fprintf(stderr, "sherd: %s: %.*s\n", place, SLICE_ARGS(cause));
    _Exit(EXIT_FAILURE);
}

[[noreturn]] static void refuse(const struct origin *origin, struct slice name, const char *cause)
{
    fail(place_of(origin, name), slice_of(cause));
}

/* A pattern may match nothing, but a plain path must exist. */
static void load_include(struct slice pattern, const struct origin *origin)
{
    if (origin->depth >= INCLUDE_DEPTH_MAX)
        refuse(origin, SLICE("include"), "includes are nested too deeply; does a file include itself?");
    char *text = mem_strndup(pattern.data, pattern.len);
    glob_t found;
    if (glob(text, GLOB_NOMAGIC, nullptr, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            load_file(found.gl_pathv[i], origin);
        globfree(&found);
    }
    mem_free(text);
}

static const char *load_setting(const struct slice *words, size_t count)
{
    const struct setting *setting = setting_named(words[0]);
    if (!setting && memchr(words[0].data, '=', words[0].len))
        return "put a space between the name and its value, not '='";
    if (!setting)
        return "unknown setting; sherd --help lists them";
    if (count < 2 || (count > 2 && !(setting->flags & SETTING_WORDS)))
        return "wrong number of arguments";

    struct buffer value = {};
    for (size_t i = 1; i < count; i++) {
        buffer_append(&value, i > 1 ? SLICE(" ") : SLICE(""));
        buffer_append(&value, words[i]);
    }
    const char *error = setting_store(setting, buffer_slice(&value));
    buffer_free(&value);
    mentioned[setting - settings] = true;
    return error;
}

static void keep_user_line(const struct slice *words, size_t count, const struct origin *origin)
{
    struct user_line line = {place_of(origin, words[0])};
    for (size_t i = 1; i < count; i++) {
        text_append_quoted(&line.words, words[i]);
        buffer_append(&line.words, SLICE(" "));
    }
    ARRAY_RESERVE(user_lines.items, user_lines.capacity, user_lines.count + 1);
    user_lines.items[user_lines.count++] = line;
}

static void load_users(void)
{
    struct buffer error = {};
    struct arguments words = {};
    users_setup();
    for (struct user_line *line = user_lines.items; line < user_lines.items + user_lines.count; line++) {
        if (*config.aclfile)
            fail(line->place, SLICE("users go either here or in the aclfile, not in both"));
        words.count = 0;
        CHECK(request_split_line(line->words.data, line->words.len, &words));
        if (!acl_declare_user(words.items, words.count, &error))
            fail(line->place, buffer_slice(&error));
        mem_free(line->place);
        buffer_free(&line->words);
    }
    if (*config.aclfile && !acl_file_load(nullptr, &error))
        fail("aclfile", buffer_slice(&error));
    mem_free(words.items);
    mem_free(user_lines.items);
}

static void load_directive(const struct slice *words, size_t count, const struct origin *origin)
{
    const char *error = nullptr;
    if (slice_is(words[0], "include") && count == 2)
        load_include(words[1], origin);
    else if (slice_is(words[0], "user") && count >= 2)
        keep_user_line(words, count, origin);
    else if (slice_is(words[0], "rename-command") && count == 3)
        error = command_rename(words[1], words[2]);
    else if (slice_is(words[0], "include") || slice_is(words[0], "user") ||
             slice_is(words[0], "rename-command"))
        error = "wrong number of arguments";
    else if (slice_is(words[0], "loadmodule"))
        error = "sherd has no modules";
    else
        error = load_setting(words, count);
    if (error)
        refuse(origin, words[0], error);
}

static void load_file(const char *path, const struct origin *includer)
{
    struct buffer text = {};
    const char *error = text_file_read(path, &text);
    if (error) {
        text.len = 0;
        buffer_printf(&text, "cannot read %s: %s", path, error);
        fail(includer->file ? place_of(includer, SLICE("include")) : "config file", buffer_slice(&text));
    }

    struct origin origin = {.file = path, .depth = includer->depth + 1};
    struct arguments words = {};
    struct slice rest = buffer_slice(&text), line;
    while (text_next_line(&rest, &line)) {
        origin.line++;
        if (line.len == 0 || line.data[0] == '#')
            continue;
        words.count = 0;
        if (!request_split_line(text.data + (line.data - text.data), line.len, &words))
            refuse(&origin, words.count ? words.items[0] : SLICE(""), "unbalanced quotes");
        if (words.count > 0)
            load_directive(words.items, words.count, &origin);
    }
    mem_free(words.items);
    buffer_free(&text);
}

static bool is_flag(const char *argument)
{
    return strncmp(argument, "--", 2) == 0;
}

/* Loads the flag at argv[0], and returns how many arguments it took. As in redis-server, the name and the
 * values may share one argument, a first value may itself start with "--", and a bare --save means "". */
static int load_flag(int argc, char **argv, const struct origin *origin)
{
    struct arguments words = {};
    char *first = mem_strndup(argv[0] + 2, strlen(argv[0] + 2));
    if (!request_split_line(first, strlen(first), &words) || words.count == 0)
        refuse(origin, words.count ? words.items[0] : SLICE(""), "malformed flag");

    bool is_save = slice_is(words.items[0], "save");
    ARRAY_RESERVE(words.items, words.capacity, words.count + (size_t)argc);
    int used = 1;
    while (used < argc && (!is_flag(argv[used]) || (words.count == 1 && !is_save)))
        words.items[words.count++] = slice_of(argv[used++]);
    if (is_save && words.count == 1)
        words.items[words.count++] = SLICE("");

    load_directive(words.items, words.count, origin);
    mem_free(words.items);
    mem_free(first);
    return used;
}

static void remember_file(const char *path)
{
    char absolute[PATH_MAX];
    if (strcmp(path, "-") != 0 && realpath(path, absolute)) {
        mem_free(config.file);
        config.file = mem_strndup(absolute, strlen(absolute));
    }
}

static void store_defaults(void)
{
    for (size_t i = 0; i < setting_count; i++)
        CHECK(!setting_store(&settings[i], slice_of(settings[i].initial)));
    mem_free(config.file);
    config.file = mem_strndup("", 0);
}

static void apply_all(void)
{
    for (size_t i = 0; i < setting_count; i++) {
        const char *error = settings[i].apply ? settings[i].apply() : nullptr;
        if (error)
            fail(settings[i].name, slice_of(error));
    }
}

/* A stock file spells out dozens of these at their defaults, so those share one line. */
static void log_ignored(void)
{
    struct buffer at_default = {};
    for (size_t i = 0; i < setting_count; i++) {
        const struct setting *setting = &settings[i];
        if (!mentioned[i] || !setting->ignored)
            continue;
        if (setting->kind != SETTING_FAMILY && setting_is_initial(setting))
            buffer_printf(&at_default, " %s", setting->name);
        else
            setting_log_ignored(setting);
    }
    if (at_default.len > 0)
        log_write(LOG_NOTICE, "These settings have no effect (--help says why):%.*s", SLICE_ARGS(at_default));
    buffer_free(&at_default);
}

void config_load_defaults(void)
{
    store_defaults();
    apply_all();
}

void config_load(int argc, char **argv)
{
    if (argc > 1 && usage_print_if_asked(argv[1]))
        exit(EXIT_SUCCESS);
    store_defaults();

    mentioned = mem_zalloc(setting_count * sizeof *mentioned);
    const struct origin origin = {};
    int next = 1;
    if (next < argc && !is_flag(argv[next])) {
        remember_file(argv[next]);
        load_file(argv[next++], &origin);
    }
    bool ends_with_stdin = next < argc && strcmp(argv[argc - 1], "-") == 0;
    if (ends_with_stdin)
        argc--;
    while (next < argc) {
        if (!is_flag(argv[next]))
            fail("command line", SLICE("expected a flag such as --port after the config file; see --help"));
        next += load_flag(argc - next, argv + next, &origin);
    }
    if (ends_with_stdin)
        load_file("-", &origin);

    if (!config_mentions("maxmemory"))
        config.maxmemory = policy_default_maxmemory(machine_memory_limit());
    apply_all();
    /* Polling would use up a quota that the shards need, and then the kernel would stop them all. */
    bool short_of_quota = machine_cpu_quota() && machine_cpu_quota() <= config.shards;
    if (short_of_quota && !config_mentions("busy-poll-us"))
        config.busy_poll_us = 0;
    load_users();
    log_ignored();
    settings_note_start();
}

bool config_mentions(const char *name)
{
    return mentioned && mentioned[setting_named(slice_of(name)) - settings];
}
