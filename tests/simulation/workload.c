#include "tests/simulation/workload.h"

#include <stdio.h>

#include "storage/base/alloc.h"
#include "tests/simulation/chance.h"

enum { KEYS_PER_TYPE_MAX = 6, DATABASES = 2, FILLING_COMMANDS = 700 };

/* In these patterns, a '%' and a letter stand for something random:
 *
 *     %s %l %z %x %e   a key meant for a string, list, sorted set, stream or set; %k is any of them
 *     %v               a value that is used only once
 *     %n               a small number
 *     %m %t            a short time, in milliseconds or seconds; %t may be "for ever"
 *     %d %c            a database; a channel
 *     %i %p            a steady client's id; the run's one prefix for broadcast tracking
 *     %u               the id of a client that is not steady
 *
 * A ';' separates commands. */
// clang-format off
static const char *const plain[] = {
    "SET %s %v", "GET %s", "APPEND %s %v", "INCR %s", "DEL %k", "TYPE %k", "PING", "SELECT %d", "NO-SUCH-COMMAND",
    "RPUSH %l %v", "RPUSH %l %v %v", "LPUSH %l %v", "LPOP %l", "LRANGE %l 0 -1", "ZADD %z %n %v", "SADD %e %n",
    "XADD %x * f %v", "SETRANGE %s 5000 %v", "GET",
};
static const char *const split[] = {
    "MSET %s %v %s %v %s %v", "MGET %s %s %s", "UNLINK %k %k %k", "EXISTS %k %k %k", "TOUCH %k %k",
};
static const char *const joint[] = {
    "LMOVE %l %l LEFT RIGHT", "RENAME %k %k", "RENAME %l %l", "COPY %l %l DB %d REPLACE", "MOVE %k %d",
    "MSETNX %s %v %s %v", "SUNIONSTORE %e %e %e", "ZUNIONSTORE %z 2 %z %z", "SORT %l ALPHA STORE %l", "DBSIZE",
};
static const char *const blocking[] = {
    "BLPOP %l %t", "BLPOP %l %l %t", "BRPOP %l %l %l %t", "BLMOVE %l %l LEFT RIGHT %t", "BZPOPMIN %z %z %t",
    "BLMPOP %t 2 %l %l LEFT COUNT 2", "XREAD BLOCK %m STREAMS %x %x $ $",
    "XGROUP CREATE %x g $ MKSTREAM", "XREADGROUP GROUP g c%n BLOCK %m STREAMS %x >",
    "RPUSH %l %v", "RPUSH %l %v %v %v", "RPUSH %l %v", "ZADD %z %n %v", "XADD %x * f %v",
};
static const char *const expiring[] = {
    "SET %s %v PX %m", "PEXPIRE %k %m", "PEXPIRE %k %m", "PTTL %k", "PERSIST %k", "DBSIZE",
};
static const char *const scripted[] = {
    "EVAL \"return redis.call('rpush', KEYS[1], ARGV[1])\" 1 %l %v",
    "EVAL \"redis.call('set', KEYS[1], ARGV[1]) return redis.call('get', KEYS[2])\" 2 %s %s %v",
    "EVAL \"redis.call('rpush', KEYS[1], 'a') return redis.call('lpop', KEYS[2])\" 2 %l %l",
    "EVAL \"redis.call('rpush', ARGV[1], 'b') return redis.call('publish', ARGV[2], 'c')\" 0 %l %c",
    "EVAL \"redis.call('append', KEYS[1], 'd') return redis.call('incr', KEYS[2])\" 2 %s %l",
};
static const char *const messaging[] = {
    "PUBLISH %c %v", "PUBLISH %c %v", "PUBLISH %c %v", "SPUBLISH %c %v", "PUBSUB NUMSUB %c %c",
    "HELLO 3;SUBSCRIBE %c %c", "SUBSCRIBE %c;PING;UNSUBSCRIBE", "HELLO 3;PSUBSCRIBE *", "HELLO 3;SSUBSCRIBE %c",
    "UNSUBSCRIBE %c",
};
static const char *const tracking[] = {
    "HELLO 3;CLIENT TRACKING ON", "HELLO 3;CLIENT TRACKING ON NOLOOP", "CLIENT TRACKING ON REDIRECT 1",
    "HELLO 3;CLIENT TRACKING ON BCAST PREFIX %p", "CLIENT TRACKING OFF",
    "GET %s", "GET %s", "MGET %s %s", "LLEN %l", "SET %s %v", "SET %s %v",
};
static const char *const disturbing[] = {
    "FLUSHDB", "FLUSHALL ASYNC", "RESET", "HELLO 2", "HELLO 3", "CLIENT UNBLOCK %i", "CLIENT UNBLOCK %i ERROR",
    "WATCH %k", "UNWATCH", "CLIENT REPLY SKIP", "CONFIG SET slowlog-max-len %n",
};
static const char *const rough[] = {
    "EVAL \"for i = 1, 300 do redis.call('type', KEYS[1]) end\" 1 %k",
    "EVAL \"for i = 1, 300 do redis.call('incr', KEYS[1]) end redis.call('rpush', KEYS[2], 'e')\" 2 counter %l",
    "EVAL \"for i = 1, 300 do redis.call('type', ARGV[1]) end\" 0 %k",
    "SCRIPT KILL", "SCRIPT FLUSH", "CLIENT KILL ID %u SKIPME no", "CLIENT PAUSE %m WRITE", "CLIENT PAUSE %m",
    "CLIENT UNPAUSE", "CLIENT LIST", "INFO clients", "MONITOR", "SWAPDB 0 1", "QUIT", "AUTH nobody",
    "CONFIG SET maxmemory 1 maxmemory-policy allkeys-random", "CONFIG SET maxmemory 0", "CONFIG SET maxmemory 0",
};
static const char *const inspection[] = {
    "PEXPIRETIME", "", "GET", "", "LRANGE", "0 -1", "ZRANGE", "0 -1 WITHSCORES", "SMEMBERS", "",
    "XRANGE", "- +", "XPENDING", "g",
};
// clang-format on

static const struct theme {
    const char *const *patterns;
    unsigned count;
    bool is_about_data;
} themes[] = {
    {plain, COUNT_OF(plain), true},
    {split, COUNT_OF(split), true},
    {joint, COUNT_OF(joint), true},
    {blocking, COUNT_OF(blocking), true},
    {expiring, COUNT_OF(expiring), true},
    {scripted, COUNT_OF(scripted), true},
    {messaging, COUNT_OF(messaging), false},
    {tracking, COUNT_OF(tracking), false},
    {disturbing, COUNT_OF(disturbing), false},
};

static const struct theme rough_theme = {rough, COUNT_OF(rough), false};

static const char key_types[] = "slzxe";

struct author {
    struct client_script *script;
    bool is_steady;
    bool is_plain;
    bool is_rough;
    unsigned keys_per_type;
    unsigned values_used;
    unsigned unsteady_clients;
    unsigned transaction_odds;
    /* A run leaves some themes out and favours others, which reaches deeper than an even mix does. */
    const struct theme *themes[3 * COUNT_OF(themes)];
    unsigned theme_count;
};

static void end_line(struct client_script *script)
{
    buffer_append(&script->text, SLICE("\n"));
    ARRAY_RESERVE(script->ends, script->capacity, script->count + 1);
    script->ends[script->count++] = script->text.len;
}

/* Some keys have a tag, so that commands with several keys on one shard are common at any shard count. */
static void write_key(struct buffer *text, char type, unsigned number)
{
    buffer_printf(text, "%s%c%u", number % 3 == 2 ? "{t}" : "", type, number);
}

static void write_random(struct author *author, char letter)
{
    struct buffer *text = &author->script->text;
    switch (letter) {
    case 'v':
        buffer_printf(text, "%u", ++author->values_used);
        break;
    case 'n':
        buffer_printf(text, "%u", chance_below(5));
        break;
    case 'm':
        buffer_printf(text, "%u", 1 + chance_below(60));
        break;
    case 't':
        buffer_printf(text, "0.%03u", !author->is_steady && chance_one_in(20) ? 0 : 1 + chance_below(80));
        break;
    case 'd':
        buffer_printf(text, "%d", chance_one_in(4));
        break;
    case 'c':
        buffer_printf(text, "c%u", chance_below(3));
        break;
    case 'i':
        buffer_printf(text, "%u", 1 + chance_below(STEADY_CLIENTS));
        break;
    case 'u':
        buffer_printf(text, "%u", 1 + STEADY_CLIENTS + chance_below(author->unsteady_clients));
        break;
    case 'p':
        buffer_append(text, author->keys_per_type > 2 ? SLICE("{t}") : SLICE("s0"));
        break;
    default:
        if (letter == 'k')
            letter = key_types[chance_below(sizeof key_types - 1)];
        write_key(text, letter, chance_below(author->keys_per_type));
    }
}

static void write_pattern(struct author *author, const char *pattern)
{
    for (; *pattern; pattern++) {
        if (*pattern == '%')
            write_random(author, *++pattern);
        else if (*pattern == ';')
            end_line(author->script);
        else
            buffer_append(&author->script->text, (struct slice){pattern, 1});
    }
    end_line(author->script);
}

static void write_command(struct author *author, bool in_transaction)
{
    const struct theme *theme = author->themes[chance_below(author->theme_count)];
    if (!theme->is_about_data && (author->is_plain || (in_transaction && !chance_one_in(8))))
        theme = &themes[0];
    if (author->is_rough && chance_one_in(6))
        theme = &rough_theme;
    write_pattern(author, theme->patterns[chance_below(theme->count)]);
}

static void write_transaction(struct author *author)
{
    if (chance_one_in(3))
        write_pattern(author, chance_one_in(2) ? "WATCH %s" : "WATCH %k %l;GET %s");
    write_pattern(author, "MULTI");
    for (unsigned left = chance_below(5); left > 0; left--)
        write_command(author, true);
    write_pattern(author, chance_one_in(12) ? "DISCARD" : "EXEC");
}

static void write_script(struct author *author, unsigned length)
{
    while (author->script->count < length) {
        if (chance_one_in(author->transaction_odds))
            write_transaction(author);
        else
            write_command(author, false);
    }
}

/* Only reads, because a batch that writes waits for all earlier ones. */
static void write_filling_script(struct client_script *script, unsigned client)
{
    while (script->count < FILLING_COMMANDS) {
        buffer_printf(&script->text, "GET own%u", client);
        end_line(script);
    }
}

static void write_inspection(struct client_script *script, unsigned keys_per_type)
{
    for (int db = 0; db < DATABASES; db++) {
        buffer_printf(&script->text, "SELECT %d", db);
        end_line(script);
        /* One transaction, so that the serial run needs only one batch that touches data. */
        buffer_printf(&script->text, "MULTI");
        end_line(script);
        for (unsigned key = 0; key < keys_per_type * (sizeof key_types - 1); key++) {
            for (size_t i = 0; i < COUNT_OF(inspection); i += 2) {
                buffer_printf(&script->text, "%s ", inspection[i]);
                write_key(&script->text, key_types[key / keys_per_type], key % keys_per_type);
                buffer_printf(&script->text, " %s", inspection[i + 1]);
                end_line(script);
            }
        }
        buffer_printf(&script->text, "EXEC");
        end_line(script);
    }
    script->window = script->count;
}

static void choose_themes(struct author *author)
{
    author->themes[author->theme_count++] = &themes[0];
    for (size_t i = 1; i < COUNT_OF(themes); i++) {
        for (unsigned weight = chance_one_in(2) ? 1 + chance_below(3) : 0; weight > 0; weight--)
            author->themes[author->theme_count++] = &themes[i];
    }
}

void workload_make(struct workload *workload, uint64_t seed)
{
    static const unsigned windows[] = {1, 1, 3, 10, 100};
    chance_seed(seed);
    *workload = (struct workload){.seed = seed};
    workload->shards = 2 + chance_below(chance_one_in(8) ? 63 : 7);
    workload->notifies = chance_one_in(2);
    workload->fills_log = chance_one_in(25);
    workload->is_rough = !workload->fills_log && chance_one_in(5);
    unsigned active = workload->fills_log ? 4 : 3 + chance_below(chance_one_in(8) ? CLIENTS_MAX - 3 : 8);
    workload->client_count = active + 1;

    struct author author = {.keys_per_type = 1 + chance_below(KEYS_PER_TYPE_MAX)};
    author.transaction_odds = 2 + chance_below(12);
    author.unsteady_clients = active - STEADY_CLIENTS;
    choose_themes(&author);
    for (unsigned client = 0; client < active; client++) {
        struct client_script *script = author.script = &workload->scripts[client];
        author.is_steady = client < STEADY_CLIENTS;
        author.is_rough = workload->is_rough && !author.is_steady;
        author.is_plain = workload->is_rough && client == PLAIN_CLIENT;
        script->hangs_up = client >= STEADY_CLIENTS && chance_one_in(2);
        script->window = workload->fills_log ? 1 : CHANCE_PICK(windows);
        if (workload->fills_log)
            write_filling_script(script, client);
        else if (workload->notifies && client == 0)
            write_pattern(&author, "HELLO 3;PSUBSCRIBE __keyevent*");
        write_script(&author, script->count + 5 + chance_below(50));
    }
    write_inspection(&workload->scripts[active], author.keys_per_type);
}

void workload_free(struct workload *workload)
{
    for (unsigned client = 0; client < workload->client_count; client++) {
        buffer_free(&workload->scripts[client].text);
        mem_free(workload->scripts[client].ends);
    }
}

struct slice script_line(const struct client_script *script, unsigned index)
{
    size_t start = index > 0 ? script->ends[index - 1] : 0;
    return (struct slice){script->text.data + start, script->ends[index] - start};
}
