/* Reads the config file and the flags. Every failure here ends the process with a message. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/request.h"
#include "server/config.h"
#include "server/config/setting.h"
#include "server/config/text_file.h"
#include "server/config/usage.h"
#include "storage/base/alloc.h"
#include "storage/base/log.h"

enum { INCLUDE_DEPTH_MAX = 16 };

struct config config;

/* Where a directive came from. */
struct origin {
    const char *file; /* NULL for a flag. */
    size_t line;
    unsigned depth;
    bool *mentioned; /* By row: the settings given so far. */
};

static void load_file(const char *path, const struct origin *includer);

/* Only the directive's name is repeated, since its value may be a password. */
_Noreturn static void refuse(const struct origin *origin, struct slice name, const char *cause)
{
    if (origin->file)
        fprintf(stderr, "sherd: %s, line %zu: '%.*s': %s\n", origin->file, origin->line, SLICE_ARGS(name),
                cause);
    else
        fprintf(stderr, "sherd: '--%.*s': %s\n", SLICE_ARGS(name), cause);
    exit(EXIT_FAILURE);
}

/* A pattern may match nothing, but a plain path must exist. */
static void load_include(struct slice pattern, const struct origin *origin)
{
    if (origin->depth >= INCLUDE_DEPTH_MAX)
        refuse(origin, SLICE("include"), "includes are nested too deeply; does a file include itself?");
    char *text = mem_strndup(pattern.data, pattern.len);
    glob_t found;
    if (glob(text, GLOB_NOMAGIC, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            load_file(found.gl_pathv[i], origin);
        globfree(&found);
    }
    mem_free(text);
}

static const char *load_setting(const struct slice *words, size_t count, const struct origin *origin)
{
    const struct setting *setting = setting_named(words[0]);
    if (!setting)
        return "unknown setting; sherd --help lists them";
    if (count < 2 || (count > 2 && !(setting->flags & SETTING_WORDS)))
        return "wrong number of arguments";

    struct buffer value = {0};
    for (size_t i = 1; i < count; i++) {
        buffer_append(&value, i > 1 ? SLICE(" ") : SLICE(""));
        buffer_append(&value, words[i]);
    }
    const char *error = setting_store(setting, buffer_slice(&value));
    buffer_free(&value);
    origin->mentioned[setting - settings] = true;
    return error;
}

static void load_directive(const struct slice *words, size_t count, const struct origin *origin)
{
    const char *error = NULL;
    if (slice_is(words[0], "include") && count == 2)
        load_include(words[1], origin);
    else if (slice_is(words[0], "include"))
        error = "wrong number of arguments";
    else if (slice_is(words[0], "loadmodule"))
        error = "sherd has no modules";
    else
        error = load_setting(words, count, origin);
    if (error)
        refuse(origin, words[0], error);
}

static void load_file(const char *path, const struct origin *includer)
{
    struct buffer text = {0};
    const char *error = text_file_read(path, &text);
    if (error) {
        if (includer->file)
            fprintf(stderr, "sherd: %s, line %zu: ", includer->file, includer->line);
        fprintf(stderr, "%scannot read %s: %s\n", includer->file ? "" : "sherd: ", path, error);
        exit(EXIT_FAILURE);
    }

    struct origin origin = {.file = path, .depth = includer->depth + 1, .mentioned = includer->mentioned};
    struct arguments words = {0};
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
    struct arguments words = {0};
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
        const char *error = settings[i].apply ? settings[i].apply() : NULL;
        if (error) {
            fprintf(stderr, "sherd: '%s': %s\n", settings[i].name, error);
            exit(EXIT_FAILURE);
        }
    }
}

/* A stock file spells out dozens of these at their defaults, so those share one line. */
static void log_ignored(const bool *mentioned)
{
    struct buffer at_default = {0};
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

    struct origin origin = {.mentioned = mem_zalloc(setting_count * sizeof(bool))};
    int next = 1;
    if (next < argc && !is_flag(argv[next])) {
        remember_file(argv[next]);
        load_file(argv[next++], &origin);
    }
    bool ends_with_stdin = next < argc && strcmp(argv[argc - 1], "-") == 0;
    if (ends_with_stdin)
        argc--;
    while (next < argc) {
        if (!is_flag(argv[next])) {
            fprintf(stderr, "sherd: expected a flag such as --port after the config file; see --help\n");
            exit(EXIT_FAILURE);
        }
        next += load_flag(argc - next, argv + next, &origin);
    }
    if (ends_with_stdin)
        load_file("-", &origin);

    apply_all();
    log_ignored(origin.mentioned);
    mem_free(origin.mentioned);
}
