/* Geo commands that find the members inside a circle or a box. */
#include "server/commands/geo/matches.h"
#include "server/commands/geo/query.h"
#include "server/commands/zset/shared.h"
#include "storage/base/alloc.h"

/* Near the antipode a distance may not be a number, and then has no rank. */
enum { FEW_NEAREST_MAX = 16, FEW_NEAREST_METERS_MAX = 15000000 };

struct matches {
    struct geo_match *items;
    size_t count;
    size_t capacity;
    size_t limit;        /* The search ends at so many. */
    size_t kept_nearest; /* If not zero, only so many are kept, nearest first. */
};

/* Ranks the newest match. Once there are enough, the sieve turns away what lies beyond the last. */
static void keep_nearest(struct matches *matches, struct geo_sieve *sieve)
{
    struct geo_match *place = &matches->items[matches->count - 1], newest = *place;
    for (; place > matches->items && place[-1].meters > newest.meters; place--)
        *place = place[-1];
    *place = newest;
    if (matches->count >= matches->kept_nearest) {
        matches->count = matches->kept_nearest;
        geo_sieve_set_reach(sieve, matches->items[matches->count - 1].meters);
    }
}

static void search_cell(const struct geo_query *query, struct geo_sieve *sieve, struct geo_score_range range,
                        struct matches *matches)
{
    bool measures = query->order != GEO_UNSORTED || query->with_distance || query->stores_distance;
    struct zset_walk walk;
    zset_walk_from_score(&walk, query->source, range.min);
    for (const struct zset_item *item;
         matches->count < matches->limit && (item = zset_walk_next(&walk)) && item->score < range.max;) {
        struct geo_point point = geo_point_of(item->score);
        if (!geo_sieve_passes(sieve, point))
            continue;
        double meters = measures ? geo_sieve_meters(sieve, point) : 0;
        double sort_key = query->order == GEO_FARTHEST_FIRST ? -meters : meters;
        ARRAY_RESERVE(matches->items, matches->capacity, matches->count + 1);
        matches->items[matches->count] = (struct geo_match){*item, meters, sort_key, matches->count};
        matches->count++;
        if (matches->kept_nearest)
            keep_nearest(matches, sieve);
    }
}

static void search_shape(const struct geo_query *query, struct matches *matches)
{
    struct geo_score_range ranges[GEO_CELLS_MAX];
    size_t range_count = geo_cover(&query->shape, ranges);
    struct geo_sieve sieve;
    geo_sieve_start(&sieve, &query->shape);
    matches->count = 0;
    for (size_t i = 0; i < range_count && matches->count < matches->limit; i++)
        search_cell(query, &sieve, ranges[i], matches);
}

static bool wants_few_nearest(const struct geo_query *query, size_t wanted)
{
    const struct geo_shape *shape = &query->shape;
    return wanted <= FEW_NEAREST_MAX && !query->any && query->order == GEO_NEAREST_FIRST && !shape->is_box &&
           shape->radius * shape->unit_meters < FEW_NEAREST_METERS_MAX;
}

/* Spares most members the trigonometry. It fails if there is a tie among the wanted ones and the next, since
 * Redis's order then depends on all the matches. */
static bool find_few_nearest(const struct geo_query *query, size_t wanted, struct matches *matches)
{
    matches->kept_nearest = wanted + 1;
    search_shape(query, matches);
    matches->kept_nearest = 0;
    for (size_t i = 1; i < matches->count; i++) {
        if (matches->items[i].meters == matches->items[i - 1].meters)
            return false;
    }
    return true;
}

static void find_matches(const struct geo_query *query, struct matches *matches)
{
    size_t wanted = query->count > 0 ? (size_t)query->count : SIZE_MAX;
    matches->limit = query->any ? wanted : SIZE_MAX;
    if (!wants_few_nearest(query, wanted) || !find_few_nearest(query, wanted, matches)) {
        search_shape(query, matches);
        if (query->order != GEO_UNSORTED)
            geo_matches_sort(matches->items, matches->count, wanted);
    }
    if (matches->count > wanted)
        matches->count = wanted;
}

static void reply_matches(struct reply *reply, const struct geo_query *query, const struct matches *matches)
{
    size_t extras = (size_t)query->with_distance + query->with_hash + query->with_point;
    reply_array(reply, matches->count);
    for (size_t i = 0; i < matches->count; i++) {
        const struct geo_match *match = &matches->items[i];
        if (extras > 0)
            reply_array(reply, 1 + extras);
        reply_bulk(reply, match->item.member);
        if (query->with_distance)
            reply_geo_distance(reply, match->meters / query->shape.unit_meters);
        if (query->with_hash)
            reply_integer(reply, (int64_t)match->item.score);
        if (query->with_point)
            reply_geo_point(reply, geo_point_of(match->item.score));
    }
}

static void store_matches(struct call *call, const struct geo_query *query, const struct matches *matches)
{
    struct zset_item *items = mem_alloc((matches->count + 1) * sizeof *items);
    for (size_t i = 0; i < matches->count; i++) {
        items[i] = matches->items[i].item;
        if (query->stores_distance)
            items[i].score = matches->items[i].meters / query->shape.unit_meters;
    }
    const char *event = query->syntax == GEO_SEARCH ? "geosearchstore" : "georadiusstore";
    zset_store_items(call, *query->destination, items, matches->count, event);
    mem_free(items);
}

static void run_search(struct call *call, enum geo_syntax syntax, bool may_store)
{
    struct slice key = call->argv[syntax == GEO_SEARCH && may_store ? 2 : 1];
    struct entry entry;
    enum key_state state = call_read_as(call, key, TYPE_ZSET, &entry);
    struct geo_query query = {syntax, may_store, .source = state == KEY_FOUND ? &entry : nullptr};
    if (state == KEY_WRONG_TYPE || !geo_query_parse(call, &query))
        return;

    struct matches matches = {};
    if (query.source)
        find_matches(&query, &matches);
    if (query.destination)
        store_matches(call, &query, &matches);
    else
        reply_matches(call->reply, &query, &matches);
    mem_free(matches.items);
}

static void cmd_georadius(struct call *call)
{
    run_search(call, GEO_RADIUS, true);
}

static void cmd_georadius_ro(struct call *call)
{
    run_search(call, GEO_RADIUS, false);
}

static void cmd_georadiusbymember(struct call *call)
{
    run_search(call, GEO_RADIUS_BY_MEMBER, true);
}

static void cmd_georadiusbymember_ro(struct call *call)
{
    run_search(call, GEO_RADIUS_BY_MEMBER, false);
}

static void cmd_geosearch(struct call *call)
{
    run_search(call, GEO_SEARCH, false);
}

static void cmd_geosearchstore(struct call *call)
{
    run_search(call, GEO_SEARCH, true);
}

#define UNITS "<M | KM | FT | MI>"
#define AREA_SYNTAX                                                               \
    "<FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius " UNITS \
    " | BYBOX width height " UNITS ">"
#define ORDER_SYNTAX " [ASC | DESC] [COUNT count [ANY]]"
#define WITH_SYNTAX " [WITHCOORD] [WITHDIST] [WITHHASH]"
#define STORE_SYNTAX " [STORE key | STOREDIST key]"

// clang-format off
#define KEY_AFTER(word, from) \
    {.keyword = (word), .search = KEYS_IN_RANGE, .index = (from), .step = 1, .flags = KEY_OW | KEY_UPDATE}
// clang-format on

static const struct command geo_search_commands[] = {
    {"georadius", cmd_georadius, .arity = -6, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_READ), KEY_AFTER("STORE", 6), KEY_AFTER("STOREDIST", 6)}, .since = "3.2.0",
     .syntax = "key longitude latitude radius " UNITS WITH_SYNTAX ORDER_SYNTAX STORE_SYNTAX,
     .summary = "Lists or saves the members near a point.", .find_keys = geo_radius_find_keys},
    {"georadius_ro", cmd_georadius_ro, .arity = -6, .flags = CMD_READONLY, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "3.2.10",
     .syntax = "key longitude latitude radius " UNITS WITH_SYNTAX ORDER_SYNTAX,
     .summary = "Lists the members near a point."},
    {"georadiusbymember", cmd_georadiusbymember, .arity = -5, .flags = CMD_WRITE | CMD_DENYOOM,
     .acl = ACL_GEO, .keys = {KEY_AT(1, KEY_READ), KEY_AFTER("STORE", 5), KEY_AFTER("STOREDIST", 5)},
     .since = "3.2.0", .syntax = "key member radius " UNITS WITH_SYNTAX ORDER_SYNTAX STORE_SYNTAX,
     .summary = "Lists or saves the members near another member.", .find_keys = geo_radius_find_keys},
    {"georadiusbymember_ro", cmd_georadiusbymember_ro, .arity = -5, .flags = CMD_READONLY, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "3.2.10",
     .syntax = "key member radius " UNITS WITH_SYNTAX ORDER_SYNTAX,
     .summary = "Lists the members near another member."},
    {"geosearch", cmd_geosearch, .arity = -7, .flags = CMD_READONLY, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "6.2.0", .syntax = "key " AREA_SYNTAX ORDER_SYNTAX WITH_SYNTAX,
     .summary = "Lists the members inside a circle or a box."},
    {"geosearchstore", cmd_geosearchstore, .arity = -8, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE), KEY_AT(2, KEY_READ)}, .since = "6.2.0",
     .syntax = "destination source " AREA_SYNTAX ORDER_SYNTAX " [STOREDIST]",
     .summary = "Saves the members inside a circle or a box."},
};

COMMAND_FAMILY("geo", geo_search_commands)
