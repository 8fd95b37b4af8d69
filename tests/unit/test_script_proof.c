/* What the proof accepts, and the ways around it that it must notice. */
#include "server/command.h"
#include "server/scripting/proof.h"

#include <criterion/criterion.h>

TestSuite(script_proof, .init = command_table_setup);

Test(script_proof, accepts_scripts_that_use_only_their_keys)
{
    static const char *const sources[] = {
        "return 1",
        "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end",
        "return server.pcall(\"SET\", KEYS[#KEYS - 1], 'a,b' .. ARGV[1], 'PX', tonumber(ARGV[2]))",
        "local from, limit, to = KEYS[1], ARGV[1], KEYS[2] redis.call('rename', from, to)",
        "for i, key in ipairs(KEYS) do redis.call('set', key, ARGV[i]) end",
        "return redis.call('del', unpack(KEYS))",
        "redis.call('mset', KEYS[1], ARGV[1], KEYS[2], 'x')",
        "redis.call('rpush', KEYS[1], unpack(ARGV))",
        "redis.call('publish', KEYS[1], redis.sha1hex(redis.call('time')[1]))",
        "-- redis.call('get', 'a')\n --[==[ ]] _G ]==] return [[KEYS = 1]], 'redis\\'.call'",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        cr_expect(proof_of(slice_of(sources[i])).uses_only_declared_keys, "%s", sources[i]);
}

Test(script_proof, refuses_scripts_that_might_use_other_keys)
{
    static const char *const sources[] = {
        "redis.call('get', 'a')",
        "redis.call('get', KEYS[1] .. 'x')",
        "redis.call('get', KEYS[2] or 'x')",
        "redis.call('get', KEYS[1]:upper())",
        "redis.call('publish', 'channel', KEYS[1])",
        "redis.call('mset', KEYS[1], 1, ARGV[1], 2)",
        "redis.call('mset', KEYS[1], unpack(ARGV))",
        "redis.call('del', KEYS[1], f'x')",
        "redis.call('rename', (unpack(ARGV)), KEYS[1])",
        "redis.call('rename', ...)",
        "redis.call('zunion', 1, KEYS[1])",
        "redis.call('keys', '*')",
        "redis.call('sort', KEYS[1], 'by', ARGV[1])",
        "redis.call(ARGV[1], KEYS[1])",
        "redis.call('get' .. 'x', KEYS[1])",
        "redis.call'dbsize'",
        "redis['call']('get', 'a')",
        "local call = redis.call",
        "pcall(redis.call, 'get', 'a')",
        "local r = redis",
        "_G.redis.call('get', 'a')",
        "loadstring(ARGV[1])()",
        "::top:: redis.call('get', 'a')",
        "local x = 'a' .. redis.call('get', 'a')",
        "KEYS[1] = 'a'",
        "KEYS[1], f(1, 2).x[3] = 'a', 1",
        "local KEYS = ARGV",
        "local function f(a, KEYS) end",
        "for _, KEYS in ipairs({ARGV}) do end",
        "table.insert(KEYS, 1, 'a')",
        "local step, keys = ipairs(KEYS)",
        "local function unpack(t) t[1] = 'a' end unpack(KEYS)",
        "local key = KEYS[1] key = 'a' redis.call('get', key)",
        "local key, n = KEYS[1], 1 key, n = 'a', 2 redis.call('get', key)",
        "local key = KEYS[1] local function f(key) redis.call('get', key) end",
        "local n, key = f(1, 2), 'a' do local key = KEYS[1] end redis.call('get', key)",
        "for key in ipairs(KEYS) do redis.call('get', key) end",
        "do local _VERSION = KEYS[1] end redis.call('get', _VERSION)",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        cr_expect_not(proof_of(slice_of(sources[i])).uses_only_declared_keys, "%s", sources[i]);
}

Test(script_proof, notices_changes_to_the_arguments)
{
    cr_expect(proof_of(SLICE("return {#ARGV, ARGV[1], unpack(KEYS)}")).leaves_arguments_alone);
    cr_expect_not(proof_of(SLICE("ARGV[5] = 1")).leaves_arguments_alone);
    cr_expect_not(proof_of(SLICE("setmetatable(ARGV, {})")).leaves_arguments_alone);
    cr_expect_not(proof_of(SLICE("_G.ARGV.x = 1")).leaves_arguments_alone);
}
