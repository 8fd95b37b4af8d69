/* Targets that go through the commands' handlers. */
#include "storage/rdb/payload.h"
#include "tests/fuzz/executor.h"
#include "tests/fuzz/targets.h"

#define LONG_WORD "a-word-that-is-too-long-for-any-of-the-compact-encodings-of-a-collection"

/* Lines of inline commands. They start with a small and a large key of most types. */
void fuzz_commands(struct slice input)
{
    executor_reset();
    executor_run_lines(SLICE("SET string 10\n"
                             "RPUSH list a b 1\n"
                             "SADD set 1 2 3\n"
                             "SADD set2 a 1 " LONG_WORD "\n"
                             "HSET hash a 1 b x\n"
                             "HSET hash2 a 1 b " LONG_WORD "\n"
                             "ZADD zset 1 a 2 b\n"
                             "ZADD zset2 1 a 2 b 3 " LONG_WORD "\n"
                             "GEOADD geo 1 1 a 2 2 b\n"
                             "PFADD hyperloglog a b\n"
                             "XADD stream 1-1 a 1\n"
                             "XADD stream 2-1 a 2\n"
                             "XGROUP CREATE stream a 0\n"
                             "XREADGROUP GROUP a a COUNT 1 STREAMS stream >\n"));
    executor_run_lines(input);
}

/* A payload without its footer. A value that is accepted must stand being read, changed and dumped. */
void fuzz_restore(struct slice input)
{
    executor_reset();
    struct buffer payload = {};
    buffer_append(&payload, input);
    payload_seal(&payload);
    struct slice reply =
        executor_run((struct slice[]){SLICE("RESTORE"), SLICE("k"), SLICE("0"), buffer_slice(&payload)}, 4);
    buffer_free(&payload);
    if (reply.data[0] == '+')
        executor_run_lines(
            SLICE("DUMP k\nCOPY k copy\nMEMORY USAGE k\nGET k\nPFCOUNT k\nLRANGE k 0 -1\nRPOP k\n"
                  "SMEMBERS k\nSPOP k\nHGETALL k\nHRANDFIELD k\nHSET k a 1\nZRANGE k 0 -1\n"
                  "ZPOPMAX k\nXINFO STREAM k FULL\nXINFO GROUPS k\nXADD k * a 1\n"
                  "XREADGROUP GROUP a a STREAMS k 0\nXREADGROUP GROUP a a STREAMS k >\n"
                  "XAUTOCLAIM k a b 0 0\nXTRIM k MAXLEN 1\nBF.ADD k a\nDUMP k\n"));
}

static void run_script(struct slice script, struct slice first, struct slice second)
{
    executor_run((struct slice[]){SLICE("EVAL"), script, SLICE("0"), first, second}, 5);
}

void fuzz_cmsgpack(struct slice input)
{
    run_script(SLICE("pcall(cmsgpack.unpack_limit, ARGV[1], 2, 1) "
                     "return cmsgpack.pack(cmsgpack.unpack(ARGV[1]))"),
               input, SLICE(""));
}

/* A format, a line end, and the data. */
void fuzz_struct(struct slice input)
{
    struct slice format = fuzz_take_line(&input);
    run_script(SLICE("pcall(struct.size, ARGV[1]) pcall(struct.pack, ARGV[1], -1, ARGV[2], 1e300) "
                     "return struct.pack(ARGV[1], struct.unpack(ARGV[1], ARGV[2]))"),
               format, input);
}

void fuzz_cjson(struct slice input)
{
    run_script(SLICE("local value = cjson.decode(ARGV[1]) return {cjson.encode(value), value}"), input,
               SLICE(""));
}

/* Only short ones, since these may backtrack for as long as they like. */
void fuzz_lua_pattern(struct slice text, struct slice pattern)
{
    if (text.len <= 10 && pattern.len <= 20)
        run_script(SLICE("local text, pattern = ARGV[1], ARGV[2] "
                         "for _ in text:gmatch(pattern) do end "
                         "return {text:match(pattern, -3), text:find(pattern), text:gsub(pattern, text)}"),
                   text, pattern);
}
