/* The CONFIG command. */
#include "server/acl/log.h"
#include "server/admin/help.h"
#include "server/args.h"
#include "server/config/access.h"
#include "server/config/rewrite.h"
#include "server/config/setting.h"
#include "server/observe/durations.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "storage/base/alloc.h"
#include "storage/base/glob.h"
#include "storage/base/log.h"

/* A name that was asked for exactly is answered in the client's spelling. */
static bool reply_if_asked(struct call *call, const struct setting *setting, struct slice name)
{
    for (int i = 2; i < call->argc; i++) {
        struct slice pattern = call->argv[i];
        if (!glob_match_nocase(pattern, name))
            continue;
        bool exact = pattern.len == name.len && strncasecmp(pattern.data, name.data, name.len) == 0;
        struct buffer value = {};
        setting_format(setting, &value);
        reply_bulk(call->reply, exact ? pattern : name);
        reply_bulk(call->reply, buffer_slice(&value));
        buffer_free(&value);
        return true;
    }
    return false;
}

static void cmd_config_get(struct call *call)
{
    struct output_mark opened = reply_open(call->reply);
    size_t pairs = 0;
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (setting->kind == SETTING_FAMILY)
            continue;
        pairs += reply_if_asked(call, setting, slice_of(setting->name));
        struct slice alias;
        for (const char *aliases = setting->aliases; setting_list_next(&aliases, &alias);)
            pairs += reply_if_asked(call, setting, alias);
    }
    reply_close_map(call->reply, opened, pairs);
}

struct change {
    const struct setting *setting;
    struct slice name;
    struct slice value;
    struct buffer old_value;
};

static bool fail_change(struct call *call, struct slice name, const char *cause)
{
    reply_errorf(call->reply, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %s",
                 SLICE_ARGS(name), cause);
    return false;
}

/* Finds the setting of changes[index], and checks that it may be changed. */
static bool check_change(struct call *call, struct change *changes, size_t index)
{
    struct change *change = &changes[index];
    const struct setting *setting = change->setting = setting_named(change->name);
    if (!setting) {
        reply_errorf(call->reply, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'",
                     SLICE_ARGS(change->name));
        return false;
    }
    if (setting->flags & SETTING_FIXED)
        return fail_change(call, change->name, "can't set immutable config");
    if ((setting->flags & SETTING_PROTECTED) && !access_allows(config.enable_protected_configs, call->client))
        return fail_change(call, change->name, "can't set protected config");
    for (size_t i = 0; setting->kind != SETTING_FAMILY && i < index; i++) {
        if (changes[i].setting == setting)
            return fail_change(call, change->name, "duplicate parameter");
    }
    return true;
}

static bool make_changes(struct call *call, const struct change *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *error = setting_store(changes[i].setting, changes[i].value);
        if (error)
            return fail_change(call, changes[i].name, error);
    }
    return true;
}

static const char *apply_reversibly(const struct setting *setting)
{
    return setting->apply && !(setting->flags & SETTING_IRREVERSIBLE) ? setting->apply() : nullptr;
}

/* Returns how many were applied before one failed. */
static size_t apply_changes(struct call *call, const struct change *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *error = apply_reversibly(changes[i].setting);
        if (error) {
            fail_change(call, slice_of(changes[i].setting->name), error);
            return i;
        }
    }
    return count;
}

static void undo_changes(const struct change *changes, size_t count, size_t applied)
{
    for (size_t i = 0; i < count; i++)
        setting_store(changes[i].setting, buffer_slice(&changes[i].old_value));
    for (size_t i = 0; i < applied; i++) {
        if (apply_reversibly(changes[i].setting))
            log_write(LOG_WARNING, "Could not restore '%s' after a failed CONFIG SET",
                      changes[i].setting->name);
    }
}

static void conclude_change(const struct change *change)
{
    const struct setting *setting = change->setting;
    if (setting->flags & SETTING_IRREVERSIBLE && !setting_reads_as(setting, buffer_slice(&change->old_value)))
        setting->apply();
    if (setting->ignored)
        setting_log_ignored(setting);
}

static void change_all_or_nothing(struct call *call, struct change *changes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        setting_format(changes[i].setting, &changes[i].old_value);

    size_t applied = make_changes(call, changes, count) ? apply_changes(call, changes, count) : 0;
    if (applied == count)
        reply_ok(call->reply);
    else
        undo_changes(changes, count, applied);

    for (size_t i = 0; i < count; i++) {
        if (applied == count)
            conclude_change(&changes[i]);
        buffer_free(&changes[i].old_value);
    }
}

static void cmd_config_set(struct call *call)
{
    if (call->argc % 2 != 0) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    size_t count = (size_t)call->argc / 2 - 1;
    struct change *changes = mem_zalloc(count * sizeof *changes);
    bool valid = true;
    for (size_t i = 0; valid && i < count; i++) {
        changes[i] = (struct change){.name = call->argv[2 + 2 * i], .value = call->argv[3 + 2 * i]};
        valid = check_change(call, changes, i);
    }
    if (valid)
        change_all_or_nothing(call, changes, count);
    mem_free(changes);
}

static void cmd_config_rewrite(struct call *call)
{
    if (!*config.file) {
        reply_error(call->reply, "ERR The server is running without a config file");
        return;
    }
    const char *error = config_rewrite();
    if (error) {
        log_write(LOG_WARNING, "CONFIG REWRITE failed: %s", error);
        reply_errorf(call->reply, "ERR Rewriting config file: %s", error);
        return;
    }
    log_write(LOG_NOTICE, "CONFIG REWRITE updated %s", config.file);
    reply_ok(call->reply);
}

static void cmd_config_resetstat(struct call *call)
{
    stats_reset();
    replication_reset_stats();
    durations_reset();
    acl_denials_reset();
    reply_ok(call->reply);
}

#define CONFIG_FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE)
#define ON_ALL_NODES "request_policy:all_nodes response_policy:all_succeeded"

static const struct command config_commands[] = {
    {"config", nullptr, .arity = -2, .since = "2.0.0", .summary = "Reads and changes settings."},
    {"config|get", cmd_config_get, .arity = -3, .flags = CONFIG_FLAGS | CMD_SOLO, .since = "2.0.0",
     .syntax = "parameter [parameter ...]", .summary = "Returns the settings that match patterns."},
    {"config|set", cmd_config_set, .arity = -4, .flags = CONFIG_FLAGS | CMD_FREEZE, .since = "2.0.0",
     .syntax = "parameter value [parameter value ...]", .tips = ON_ALL_NODES,
     .summary = "Changes settings, all or none."},
    {"config|rewrite", cmd_config_rewrite, .arity = 2, .flags = CONFIG_FLAGS | CMD_FREEZE, .since = "2.8.0",
     .tips = ON_ALL_NODES, .summary = "Writes the settings in force to the config file."},
    {"config|resetstat", cmd_config_resetstat, .arity = 2, .flags = CONFIG_FLAGS | CMD_FREEZE,
     .since = "2.0.0", .tips = ON_ALL_NODES, .summary = "Sets the counters of INFO back to zero."},
    {"config|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .since = "5.0.0",
     .summary = "Describes the subcommands."},
};

COMMAND_FAMILY("server", config_commands)
