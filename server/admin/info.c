#include "server/admin/info.h"

#include <inttypes.h>

#include "server/observe/hotkeys.h"

void info_field(struct info *info, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_printf(&info->text, "%s:", name);
    buffer_vprintf(&info->text, format, args);
    buffer_append(&info->text, SLICE("\r\n"));
    va_end(args);
}

void info_number(struct info *info, const char *name, uint64_t value)
{
    info_field(info, name, "%" PRIu64, value);
}

void info_bytes(struct info *info, const char *name, uint64_t bytes)
{
    info_number(info, name, bytes);
    if (bytes < 1024) {
        buffer_printf(&info->text, "%s_human:%" PRIu64 "B\r\n", name, bytes);
        return;
    }
    const char *unit = "KMGTPE";
    for (; bytes >= (uint64_t)1024 * 1024; unit++)
        bytes /= 1024;
    buffer_printf(&info->text, "%s_human:%.2f%c\r\n", name, (double)bytes / 1024, *unit);
}

static const struct section {
    const char *title;
    void (*write)(struct info *info); /* nullptr for a section that is always empty. */
    bool only_if_asked;
} sections[] = {
    {"Server", info_server},
    {"Clients", info_clients},
    {"Memory", info_memory},
    {"Persistence", info_persistence},
    {"Stats", info_stats},
    {"Replication", info_replication},
    {"CPU", info_cpu},
    {"Hotkeys", info_hotkeys},
    {"Modules", nullptr},
    {"Commandstats", info_commandstats, .only_if_asked = true},
    {"Errorstats", info_errorstats},
    {"Latencystats", info_latencystats, .only_if_asked = true},
    {"Cluster", info_cluster},
    {"Shards", info_shards},
    {"Keyspace", info_keyspace},
};

static bool is_wanted(const struct slice *names, int name_count, const struct section *section)
{
    for (int i = 0; i < name_count; i++) {
        struct slice name = names[i];
        if (slice_is(name, "all") || slice_is(name, "everything") ||
            (slice_is(name, "default") && !section->only_if_asked) ||
            (name.len == strlen(section->title) && strncasecmp(name.data, section->title, name.len) == 0))
            return true;
    }
    return name_count == 0 && !section->only_if_asked;
}

void info_write(struct info *info, const struct slice *names, int name_count)
{
    for (const struct section *section = sections; section < sections + COUNT_OF(sections); section++) {
        if (!is_wanted(names, name_count, section))
            continue;
        buffer_printf(&info->text, "%s# %s\r\n", info->text.len ? "\r\n" : "", section->title);
        if (section->write)
            section->write(info);
    }
}

static void cmd_info(struct call *call)
{
    struct info info = {.call = call};
    info_write(&info, call->argv + 1, call->argc - 1);
    reply_verbatim(call->reply, "txt", buffer_slice(&info.text));
    buffer_free(&info.text);
}

static const struct command info_commands[] = {
    {"info", cmd_info, .arity = -1, .flags = CMD_LOADING | CMD_STALE | CMD_FREEZE, .acl = ACL_DANGEROUS,
     .tips = "nondeterministic_output request_policy:all_shards response_policy:special", .since = "1.0.0",
     .syntax = "[section [section ...]]", .summary = "Reports the server's state and statistics.",
     .differs =
         "Fields about Redis's internals are left out, and the section Shards is added. The times of "
         "constant-time commands are estimated from a sample. The count of unsaved changes takes a stored "
         "result, a BITFIELD, an XDELEX or a change to a consumer group as one, whatever its size. "
         "keyspace_hits leaves out "
         "the second lookups of XREADGROUP, SPOP and a conditional SET."},
};

COMMAND_FAMILY("server", info_commands)
