#include "server/scripting/script.h"

#include "server/config.h"
#include "server/scripting/dialect.h"
#include "server/scripting/run.h"
#include "storage/base/alloc.h"

static struct vm *states[SHARDS_MAX];

static struct vm *state_of(unsigned shard)
{
    if (unlikely(!states[shard]))
        states[shard] = vm_new(VM_FOR_EVAL);
    return states[shard];
}

void script_states_close(void)
{
    for (size_t shard = 0; shard < SHARDS_MAX; shard++) {
        vm_free(states[shard]);
        states[shard] = nullptr;
    }
}

size_t script_states_bytes(void)
{
    size_t bytes = 0;
    for (size_t shard = 0; shard < SHARDS_MAX; shard++)
        bytes += states[shard] ? states[shard]->lua_bytes : 0;
    return bytes;
}

/* Each function below that returns false has replied with an error. */

static bool read_flag_list(struct slice list, unsigned *flags, struct reply *reply)
{
    const char *end = list.data + list.len;
    for (const char *start = list.data; list.len && start <= end;) {
        const char *comma = memchr(start, ',', (size_t)(end - start));
        struct slice name = {start, (size_t)((comma ? comma : end) - start)};
        unsigned flag = script_flag_named(name, false);
        if (!flag) {
            reply_errorf(reply, "ERR Unexpected flag in script shebang: %.*s", SLICE_ARGS(name));
            return false;
        }
        *flags |= flag;
        start += name.len + 1;
    }
    return true;
}

static bool read_shebang_words(const struct arguments *words, unsigned *flags, struct reply *reply)
{
    if (!slice_equal(words->items[0], SLICE("#!lua"))) {
        reply_errorf(reply, "ERR Unexpected engine in script shebang: %.*s", SLICE_ARGS(words->items[0]));
        return false;
    }
    const struct slice option = SLICE("flags=");
    for (size_t i = 1; i < words->count; i++) {
        struct slice word = words->items[i];
        if (!slice_starts_with(word, option)) {
            reply_errorf(reply, "ERR Unknown lua shebang option: %.*s", SLICE_ARGS(word));
            return false;
        }
        if (!read_flag_list((struct slice){word.data + option.len, word.len - option.len}, flags, reply))
            return false;
    }
    return true;
}

static bool read_flags(struct slice body, unsigned *flags, struct reply *reply)
{
    struct shebang shebang;
    enum shebang_status status = shebang_parse(body, &shebang);
    bool valid = status == SHEBANG_ABSENT;
    *flags = valid ? SCRIPT_UNDECLARED : 0;
    if (status == SHEBANG_FOUND)
        valid = read_shebang_words(&shebang.words, flags, reply);
    else if (status == SHEBANG_UNENDED)
        reply_error(reply, "ERR Invalid script shebang");
    else if (status == SHEBANG_MALFORMED)
        reply_error(reply, "ERR Invalid engine in script shebang");
    shebang_free(&shebang);
    return valid;
}

unsigned script_flags_of(struct slice body)
{
    struct reply ignored = {};
    unsigned flags;
    bool valid = read_flags(body, &flags, &ignored);
    output_free(&ignored.output);
    return valid ? flags : SCRIPT_UNDECLARED;
}

static bool compile(struct script *script, unsigned shard, struct reply *reply)
{
    lua_State *lua = state_of(shard)->lua;
    if (!dialect_load(lua, shebang_skip(script->body), "@user_script")) {
        reply_errorf(reply, "ERR Error compiling script (new function): %s", lua_tostring(lua, -1));
        lua_pop(lua, 1);
        return false;
    }
    script->refs[shard] = luaL_ref(lua, LUA_REGISTRYINDEX);
    return true;
}

struct script *script_new(struct slice body, unsigned shard, struct reply *reply)
{
    size_t header_size = sizeof(struct script) + (size_t)config.shards * sizeof(int);
    struct script *script = mem_zalloc(header_size + body.len);
    script->body = (struct slice){memcpy((char *)script + header_size, body.data, body.len), body.len};
    if (!read_flags(body, &script->flags, reply) || !compile(script, shard, reply)) {
        script_free(script);
        return nullptr;
    }
    script->sha = sha1_of(body);
    script->proof = proof_of(shebang_skip(body));
    return script;
}

void script_free(struct script *script)
{
    for (int64_t shard = 0; shard < config.shards; shard++) {
        if (script->refs[shard])
            luaL_unref(states[shard]->lua, LUA_REGISTRYINDEX, script->refs[shard]);
    }
    mem_free(script);
}

void script_call(struct script *script, unsigned shard, struct call *call, int key_count)
{
    if (unlikely(!script->refs[shard]) && !compile(script, shard, call->reply))
        return;
    struct script_run run = {call, script->sha.hex, RUN_EVAL, script->flags,
                             script->proof.leaves_arguments_alone};
    script_run(states[shard], &run, script->refs[shard], key_count);
}
