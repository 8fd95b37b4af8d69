/* The sections of INFO. Each is one function that appends "name:value\r\n" lines; info.c lists them.
 * They run while the server is frozen. */
#pragma once

#include "server/call.h"

struct info {
    struct buffer text;
    const struct call *call;
};

/* Appends the sections that INFO would give for these arguments. */
void info_write(struct info *info, const struct slice *names, int name_count);

[[gnu::format(printf, 3, 4)]]
void info_field(struct info *info, const char *name, const char *format, ...);
void info_number(struct info *info, const char *name, uint64_t value);

/* Two fields: NAME, and NAME_human in the style of "1.50M". */
void info_bytes(struct info *info, const char *name, uint64_t bytes);

void info_server(struct info *info);
void info_clients(struct info *info);
void info_memory(struct info *info);
void info_persistence(struct info *info);
void info_stats(struct info *info);
void info_replication(struct info *info);
void info_cpu(struct info *info);
void info_commandstats(struct info *info);
void info_errorstats(struct info *info);
void info_latencystats(struct info *info);
void info_cluster(struct info *info);
void info_shards(struct info *info);
void info_keyspace(struct info *info);
