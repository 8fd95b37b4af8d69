"""Places in a city, near a pole, across the date line and all over the globe."""

from differential import Family

family = Family()

# Longitude, latitude, and how many degrees the places stray from them. The smallest region has ties.
REGIONS = [(2.35, 48.85, 0.05), (179.9, -17, 2), (20, 83, 2), (0, 0, 1e-5), (0, 0, 85)]
EDGES = [(180, 0), (-180, 85.05112878), (0, -85.05112878), (180.1, 0), (0, 86), ("x", 0), (0, "inf")]


def point(g):
    if g.chance(0.02):
        return g.choice(EDGES)
    longitude, latitude, spread = g.choice(REGIONS)
    longitude = (longitude + 2 * g.uniform(-spread, spread) + 180) % 360 - 180
    return repr(longitude), repr(latitude + g.uniform(-spread, spread))


def place(g):
    return f"p{g.randrange(g.choice([6, 6, 300]))}"


def unit(g):
    return g.choice(["m", "KM", "km", "ft", "mi"]) if g.chance(0.98) else "yd"


def length(g):
    return f"{10 ** g.uniform(0, 5):.2f}" if g.chance(0.95) else g.choice([0, -1, "x", "inf"])


def options(g, stores):
    extras = [word for word in ("WITHDIST", "WITHHASH", "WITHCOORD") if g.chance(0.02 if stores else 0.5)]
    count = g.maybe("COUNT", g.integer(0, 9), *g.maybe("ANY")) + g.maybe("ANY", chance=0.02)
    return extras + g.maybe(g.choice(["ASC", "DESC"]), chance=0.5) + count


@family.command(weight=6)
def geoadd(g):
    flags = g.sample(["NX", "XX", "CH"], g.choice([0, 0, 0, 1, 2]))
    places = g.some(lambda: (*point(g), place(g)), g.choice([4, 4, 40, 160]))
    return ["GEOADD", g.key("geo"), *flags, *places, *g.maybe("1", chance=0.03)]


@family.command(weight=4)
def look_up(g):
    if g.chance(0.5):
        return ["GEODIST", g.key("geo"), place(g), place(g), *g.maybe(unit(g), chance=0.7)]
    return [g.choice(["GEOPOS", "GEOHASH"]), g.key("geo"), *g.some(lambda: place(g))]


@family.command(weight=6)
def georadius(g):
    name, center = g.choice([("GEORADIUS", point(g)), ("GEORADIUSBYMEMBER", [place(g)])])
    store = g.some(lambda: (g.choice(["STORE", "STOREDIST"]), g.key("nearby")), 2) if g.chance(0.3) else []
    name += "_RO" if g.chance(0.2) else ""
    return [name, g.key("geo"), *center, length(g), unit(g), *options(g, store), *store]


@family.command(weight=10)
def geosearch(g):
    centers = [["FROMMEMBER", place(g)], ["FROMLONLAT", *point(g)]]
    areas = [["BYRADIUS", length(g), unit(g)], ["BYBOX", length(g), length(g), unit(g)]]
    parts = [part for choices in (centers, areas) for part in g.sample(choices, g.choice([1] * 30 + [0, 2]))]
    g.shuffle(parts)
    words = [g.key("geo"), *(word for part in parts for word in part)]
    if g.chance(0.7):
        return ["GEOSEARCH", *words, *options(g, False)]
    return ["GEOSEARCHSTORE", g.key("nearby"), *words, *options(g, True), *g.maybe("STOREDIST", chance=0.5)]
