#include "tests/fuzz/targets.h"

#include "server/acl/users.h"
#include "server/command.h"
#include "server/config.h"
#include "server/observe/observe.h"
#include "server/pipeline/home.h"
#include "server/stats.h"
#include "storage/base/log.h"
#include "tests/fuzz/executor.h"

const struct fuzz_target fuzz_targets[] = {
    {"resp", fuzz_resp},       {"glob", fuzz_glob},         {"config", fuzz_config},
    {"acl", fuzz_acl},         {"proof", fuzz_proof},       {"commands", fuzz_commands},
    {"restore", fuzz_restore}, {"cmsgpack", fuzz_cmsgpack}, {"struct", fuzz_struct},
    {"cjson", fuzz_cjson},     {"rdb", fuzz_rdb},           {"aof", fuzz_aof},
};
const size_t fuzz_target_count = COUNT_OF(fuzz_targets);

void fuzz_setup(void)
{
    command_table_setup();
    config_load_defaults();
    log_set_level(LOG_NOTHING);
    users_setup();
    observe_setup();
    stats_thread_start();
    executor_setup();
    /* Deleting a user looks for its clients at every home. */
    static struct home empty_home;
    for (unsigned index = 0; index < shard_count; index++)
        homes.all[index] = &empty_home;
}

struct slice fuzz_take_line(struct slice *input)
{
    const char *end = memchr(input->data, '\n', input->len);
    struct slice line = {input->data, end ? (size_t)(end - input->data) : input->len};
    size_t taken = line.len + (end != nullptr);
    *input = (struct slice){input->data + taken, input->len - taken};
    return line;
}
