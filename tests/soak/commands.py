"""Random commands on every type. Keys without a deadline stay bounded, so only the others need evicting."""

import re

KEYS_PER_TYPE = 150
CACHED_KEYS = 1_000_000
# A deadline either passes between two rounds, or outlasts the run.
BRIEF_MS = 200
LASTING_S = 30 * 24 * 3600

# A word in angle brackets is one of the BLANKS, or else a key of that kind. A ";" separates commands.
PATTERNS = """
SET <cached> <value> EX <lasting>
SET <cached> <value> EX <lasting>
SET <cached> <value> PX <brief>
GETEX <cached> EX <lasting>
SET <string> <value>
GET <string>
SETRANGE <string> <number> <member>
SETBIT <string> <number> 1
BITOP XOR <string> <string> <string>
MSET <string> <value> <string> <value> <string> <value>
MGET <string> <cached> <string> <cached>
INCRBYFLOAT <counter> 0.25
RPUSH <list> <member> <value> <member>
LPUSH <list> <value>;LTRIM <same> 0 <number>
LMOVE <list> <list> LEFT RIGHT
LMPOP 2 <list> <list> RIGHT COUNT 2
SORT <set> ALPHA LIMIT 0 20 STORE <list>
LRANGE <list> 0 10
HSET <hash> <member> <value> <member> <member>
HSETEX <hash> PX <brief> FIELDS 1 <member> <value>
HEXPIRE <hash> <lasting> FIELDS 2 <member> <member>
HDEL <hash> <member>
HRANDFIELD <hash> 3 WITHVALUES
SADD <set> <member> <member> <member> <member>
SPOP <set> 2
SMOVE <set> <set> <member>
SUNIONSTORE <set> <set> <set>
SINTERCARD 2 <set> <set>
ZADD <zset> <number> <member> <number> <member>
ZINCRBY <zset> 0.1 <member>
ZPOPMIN <zset>
ZUNIONSTORE <zset> 2 <zset> <set> AGGREGATE MAX
ZRANGE <zset> 0 5 WITHSCORES
GEOADD <geo> <degrees> <degrees> <member>
PFADD <hyperloglog> <value> <member>
PFMERGE <hyperloglog> <hyperloglog> <hyperloglog>
BF.ADD <bloom> <member>
XADD <stream> MAXLEN ~ 100 * <member> <value>
XGROUP CREATE <stream> group 0 MKSTREAM;XREADGROUP GROUP group one COUNT 3 STREAMS <same> >
XAUTOCLAIM <stream> group two 0 0 JUSTID
EXPIRE <any> <lasting>
PEXPIRE <any> <brief>
UNLINK <cached> <any> <cached>
RENAME <zset> <zset>
COPY <hash> <hash> REPLACE
SCAN 0 COUNT 20
MULTI;LPUSH <list> <member>;RPOP <list>;ZREM <zset> <member>;SET <cached> <value> EX <lasting>;EXEC
EVAL <move> 2 <set> <zset>
EVAL <fresh> 1 <string> <cached>
""".strip().splitlines()

KINDS = ["string", "counter", "list", "hash", "set", "zset", "geo", "hyperloglog", "bloom", "stream"]
EXPECTED_ERROR = re.compile(
    "BUSYGROUP|NOGROUP|ERR no such key|ERR source and destination objects are the same"
)


def value(rng):
    size = rng.randrange(100_000 if rng.random() < 0.001 else rng.choice([10, 60, 60, 1500]))
    return rng.randbytes(size)


def key(rng, kind):
    number = rng.randrange(KEYS_PER_TYPE)
    return f"{kind}:{number}" if number % 4 else f"{{tag}}{kind}:{number}"


BLANKS = {
    "value": value,
    "member": lambda rng: rng.choice(["", "member:"]) + str(rng.randrange(400)),
    "number": lambda rng: rng.randrange(300),
    "degrees": lambda rng: rng.uniform(-80, 80),
    "brief": lambda rng: rng.randint(1, BRIEF_MS),
    "lasting": lambda rng: LASTING_S + rng.randrange(LASTING_S),
    "cached": lambda rng: f"cached:{rng.randrange(CACHED_KEYS)}",
    "any": lambda rng: key(rng, rng.choice(KINDS)),
    "move": lambda _: "local m = redis.call('SPOP', KEYS[1]) return m and redis.call('ZADD', KEYS[2], 1, m)",
    # Its text keeps changing, so that scripts are compiled and evicted all the time.
    "fresh": lambda rng: f"return cjson.encode({{redis.call('STRLEN', ARGV[1]), {rng.randrange(5000)}}})",
}
PARSED = [[command.split() for command in pattern.split(";")] for pattern in PATTERNS]


def some_commands(rng):
    commands = []

    def fill(word):
        if word[0] != "<":
            return word
        name = word[1:-1]
        if name == "same":
            return next(earlier for earlier in commands[0] if ":" in earlier)
        return BLANKS[name](rng) if name in BLANKS else key(rng, name)

    for words in rng.choice(PARSED):
        commands.append([fill(word) for word in words])
    return commands
