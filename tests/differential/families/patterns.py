"""Lua's patterns: string.find, match, gmatch and gsub."""

from differential import Family

family = Family(share=0.5)

ITEMS = "a b . . %a %A %d %s %w %W %p %l %u %x %c %z %g %. %%".split()
ITEMS += "[ab] [^a] [a-c] [%d_] []] [^]] [a-] [%]-] ] \xe9".split()
OTHERS = "( ) () (.) (a*) (%w+) %1 %2 %0 %b() %baa %f[%w] %f[^a] %f[%z] ^ $ % [ [^ %b %f * - \0".split()
TEXT = [
    "a",
    "a",
    "a",
    "b",
    "c",
    "g",
    "B",
    "1",
    " ",
    "_",
    "(",
    ")",
    "]",
    "-",
    ".",
    "%",
    "^",
    "$",
    "\0",
    "\xe9",
]
REPLACEMENTS = ["'x'", "''", "'%0%1'", "'<%2>'", "'%%%a%'", "7", "{a = 1, b = false, c = {}}", "string.upper"]
REPLACEMENTS += ["function(...) return select('#', ...) end", "function() end", "true"]


def pattern(g):
    def piece():
        return g.choice(ITEMS) + g.choice(["", "", *"*+-?"]) if g.chance(0.7) else g.choice(OTHERS)

    return g.choice(["", "", "^"]) + "".join(piece() for _ in range(g.randrange(5)))


def run(g, body):
    text = "".join(g.choice(TEXT) for _ in range(g.randrange(12)))
    return ["EVAL", f"local text, pattern = ARGV[1], ARGV[2] {body}", 0, text, pattern(g)]


@family.command(weight=2, in_script=False)
def find(g):
    rest = g.choice(["", "", ", 3", ", -4", ", 0", ", 50", ", -50", ", 2, true"])
    return run(g, f"return {{text:{g.choice(['find', 'match'])}(pattern{rest})}}")


@family.command(in_script=False)
def gmatch(g):
    return run(g, "local all = {} for a, b in text:gmatch(pattern) do all[#all + 1] = {a, b} end return all")


@family.command(weight=2, in_script=False)
def gsub(g):
    limit = g.choice(["", "", "", ", 0", ", 2", ", -1"])
    return run(g, f"return {{string.gsub(text, pattern, {g.choice(REPLACEMENTS)}{limit})}}")
