#include "tests/fuzz/executor.h"

#include "server/acl/acl.h"
#include "server/client.h"
#include "server/pipeline/batch.h"
#include "storage/base/number.h"
#include "storage/base/random.h"
#include "storage/value.h"
#include "tests/fuzz/targets.h"

enum { SHARDS = 4, DATABASES = 2, BULK_BYTES_MAX = 1 << 20 };

static const int64_t start_ms = INT64_C(1800000000000);

static struct batch *batch;
static struct client client;
static int64_t now_ms;

void executor_setup(void)
{
    config.proto_max_bulk_len = BULK_BYTES_MAX;
    config.slowlog_log_slower_than = -1;
    config.busy_reply_threshold = 0;
    keyed_hash_seed(1);
    databases_setup(SHARDS, DATABASES);
    journal_is_on = true;
    batch = batch_new(nullptr, 0);
    batch_add_task(batch, &client, 0);
    acl_log_out(&client);
}

bool executor_accepts(const struct command *command)
{
    const uint32_t server_flags = CMD_ADMIN | CMD_FREEZE | CMD_USES_CLIENT | CMD_PUBSUB;
    bool has_keys = command->keys[0].search != KEYS_NONE || command->find_keys || command->flags & CMD_SOLO;
    /* A script may loop for ever, and MIGRATE opens connections. */
    return command->run && has_keys && !(command->flags & server_flags) && !(command->acl & ACL_SCRIPTING) &&
           strcmp(command->name, "migrate") != 0;
}

struct needs {
    const struct slice *argv;
    shard_set shards;
};

static void add_need(void *context, int index, [[maybe_unused]] unsigned key_flags)
{
    struct needs *needs = context;
    needs->shards |= shard_bit(route_key(needs->argv[index]).shard);
}

static shard_set shards_needed(const struct command *command, const struct slice *argv, int argc)
{
    struct needs needs = {argv};
    if (!command_visit_keys(command, argv, argc, add_need, &needs) ||
        command_flags_for(command, argv, argc) & CMD_SOLO)
        return shard_set_all(SHARDS);
    return needs.shards ? needs.shards : shard_bit(0);
}

static void check_is_one_reply(struct slice reply)
{
    for (int64_t missing = 1; missing > 0; missing--) {
        struct slice line = fuzz_take_line(&reply);
        CHECK(line.len >= 2 && memchr(line.data, '\r', line.len) == line.data + line.len - 1);
        if (line.data[0] && strchr("+-_,#(", line.data[0]))
            continue;
        int64_t number;
        CHECK(int_parse((struct slice){line.data + 1, line.len - 2}, &number));
        if (line.data[0] == ':' || number == -1)
            continue;
        CHECK(number >= 0);
        if (line.data[0] == '$' || line.data[0] == '=') {
            size_t len = (size_t)number + 2;
            CHECK(len <= reply.len && memcmp(reply.data + number, "\r\n", 2) == 0);
            reply = (struct slice){reply.data + len, reply.len - len};
        } else {
            CHECK(line.data[0] == '*' || line.data[0] == '~' || line.data[0] == '%');
            missing += line.data[0] == '%' ? 2 * number : number;
        }
    }
    CHECK(reply.len == 0);
}

struct slice executor_run(const struct slice *argv, int argc)
{
    const struct command *command = command_lookup(argv, argc);
    struct runner *runner = batch->local;
    runner_clear(runner);
    runner->reply.protocol = (uint8_t)(2 + now_ms % 2);
    call_run(&(struct call){
        .argv = argv,
        .argc = argc,
        .command = command,
        .flags = CALL_IN_TRANSACTION, /* So that nothing blocks. */
        .client = &client,
        .reply = &runner->reply,
        .now_ms = now_ms++,
        .held = shards_needed(command, argv, argc),
        .runner = runner,
    });
    output_flatten(&runner->reply.output);
    check_is_one_reply(buffer_slice(&runner->reply.output.bytes));
    return buffer_slice(&runner->reply.output.bytes);
}

void executor_run_lines(struct slice lines)
{
    struct arguments words = {};
    while (lines.len > 0) {
        struct slice line = fuzz_take_line(&lines);
        char *copy = mem_strndup(line.data, line.len);
        words.count = 0;
        if (request_split_line(copy, line.len, &words) && words.count > 0) {
            /* Of the exact size, so that reading an argument too many is noticed. */
            struct slice *argv =
                memcpy(mem_alloc(words.count * sizeof *argv), words.items, words.count * sizeof *argv);
            const struct command *command = command_lookup(argv, (int)words.count);
            if (command && executor_accepts(command) && command_arity_fits(command, (int)words.count))
                executor_run(argv, (int)words.count);
            mem_free(argv);
        }
        mem_free(copy);
    }
    mem_free(words.items);
}

void executor_reset(void)
{
    executor_run((struct slice[]){SLICE("FLUSHALL"), SLICE("SYNC")}, 2);
    while (reclaim_step())
        continue;
    now_ms = start_ms;
    random_seed(1);
}
