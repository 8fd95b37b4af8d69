#include "server/acl/categories.h"

const struct category_name category_names[] = {
    {"keyspace", ACL_KEYSPACE},
    {"read", ACL_READ},
    {"write", ACL_WRITE},
    {"set", ACL_SET},
    {"sortedset", ACL_SORTEDSET},
    {"list", ACL_LIST},
    {"hash", ACL_HASH},
    {"string", ACL_STRING},
    {"array", 0},
    {"bitmap", ACL_BITMAP},
    {"hyperloglog", ACL_HYPERLOGLOG},
    {"geo", ACL_GEO},
    {"stream", ACL_STREAM},
    {"pubsub", ACL_PUBSUB},
    {"admin", ACL_ADMIN},
    {"fast", ACL_FAST},
    {"slow", ACL_SLOW},
    {"blocking", ACL_BLOCKING},
    {"dangerous", ACL_DANGEROUS},
    {"connection", ACL_CONNECTION},
    {"transaction", ACL_TRANSACTION},
    {"scripting", ACL_SCRIPTING},
    {"bloom", ACL_BLOOM},
};

const size_t category_count = COUNT_OF(category_names);

const struct category_name *category_named(struct slice name)
{
    for (size_t i = 0; i < category_count; i++) {
        if (slice_is(name, category_names[i].name))
            return &category_names[i];
    }
    return nullptr;
}
