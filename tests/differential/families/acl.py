"""ACL rules: how they are read and shown again, and what they allow."""

from differential import Family

family = Family(share=0.5)
step = {"in_script": False}

RULES = """on off nopass resetpass >a >b <a #short reset clearselectors skip-sanitize-payload
    allkeys resetkeys resetkeys ~a* ~b %R~a* %W~b* %RW~c %~x allchannels resetchannels &a* &b
    +@all -@all +@all +@read -@write +@string +@pubsub -@dangerous +@nothing +get -get +SET +copy +sort
    +config -config|set +config|get +config|nothing +select|1 -select|1 -select +select bogus""".split()

TRIALS = """GET a,GET b,SET b v,SET b v GET,SET a v,STRLEN b,COPY a b,COPY b a,MGET a c,MSET c 1 b 2,DEL c,
    SELECT 1,SELECT 2,CONFIG GET x,CONFIG SET x y,PUBLISH ab m,PUBLISH c m,SUBSCRIBE a b,PSUBSCRIBE a*,
    PSUBSCRIBE ab*,SPUBLISH c m,UNSUBSCRIBE c,SORT a STORE b,ZUNIONSTORE b 2 a c,BITFIELD a GET u8 0,
    AUTH x,GET,NOTHING"""


def rule(g):
    if g.chance(0.9):
        return [g.choice(RULES)]
    return ("(" + " ".join(g.sample(RULES, 3)) + ")").split(" ", g.choice([0, 2]))


@family.command(weight=5, **step)
def a_user_and_what_it_may_run(g):
    rules = [["ACL", "SETUSER", "u", *rule(g), *rule(g)] for _ in range(6)]
    trials = [["ACL", "DRYRUN", "u", *g.choice(TRIALS.split(",")).split()] for _ in range(6)]
    return [*rules, *trials, ["ACL", "GETUSER", "u"], ["ACL", "LIST"], ["ACL", "DELUSER", "u"]]
