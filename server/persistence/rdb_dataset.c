/* What becomes of a loaded RDB: it is installed, or thrown away. */
#include "server/databases.h"
#include "server/persistence/rdb_load.h"
#include "server/scripting/libraries.h"
#include "storage/base/alloc.h"

bool rdb_dataset_install(struct rdb_dataset *dataset, struct call *call, struct buffer *error)
{
    if (!libraries_restore(buffer_slice(&dataset->libraries), RESTORE_FLUSH, error))
        return false;
    databases_replace(call, dataset->keyspaces);
    mem_free(dataset->keyspaces);
    dataset->keyspaces = nullptr;
    return true;
}

void rdb_dataset_free(struct rdb_dataset *dataset)
{
    for (size_t i = 0; dataset->keyspaces && i < (size_t)shard_count * (size_t)database_count; i++)
        keyspace_free(dataset->keyspaces[i]);
    mem_free(dataset->keyspaces);
    buffer_free(&dataset->libraries);
    buffer_free(&dataset->surplus);
    dataset->keyspaces = nullptr;
}
