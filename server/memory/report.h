/* Where the memory goes: INFO's memory section, and the MEMORY subcommands about the whole server. */
#pragma once

#include "server/admin/info.h"

/* The lines about the limit, the data and the allocators. `client_bytes` is what all clients hold. */
void memory_write_info(struct info *info, size_t client_bytes);
