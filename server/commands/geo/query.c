#include "server/commands/geo/query.h"

#include "server/args.h"
#include "storage/types/zset.h"

enum { RADIUS_OPTIONS_AT = 6, BY_MEMBER_OPTIONS_AT = 5 };

static bool fail(struct call *call, const char *error)
{
    reply_error(call->reply, error);
    return false;
}

static bool parse_center_member(struct call *call, struct slice member, struct geo_query *query)
{
    double score;
    if (!query->source)
        return true;
    if (!zset_score(query->source, member, &score))
        return fail(call, "ERR could not decode requested zset member");
    query->shape.center = geo_point_of(score);
    return true;
}

static bool parse_radius(struct call *call, const struct slice *args, struct geo_shape *shape)
{
    if (!arg_double(call, args[0], &shape->radius, "ERR need numeric radius"))
        return false;
    if (shape->radius < 0)
        return fail(call, "ERR radius cannot be negative");
    return arg_geo_unit(call, args[1], &shape->unit_meters);
}

static bool parse_box(struct call *call, const struct slice *args, struct geo_shape *shape)
{
    if (!arg_double(call, args[0], &shape->width, "ERR need numeric width") ||
        !arg_double(call, args[1], &shape->height, "ERR need numeric height"))
        return false;
    if (shape->width < 0 || shape->height < 0)
        return fail(call, "ERR height or width cannot be negative");
    return arg_geo_unit(call, args[2], &shape->unit_meters);
}

static bool parse_count(struct call *call, struct slice text, struct geo_query *query)
{
    return arg_integer(call, text, &query->count, nullptr) &&
           (query->count > 0 || fail(call, "ERR COUNT must be > 0"));
}

static bool parse_flag(struct slice word, struct geo_query *query)
{
    if (slice_is(word, "withdist"))
        query->with_distance = true;
    else if (slice_is(word, "withhash"))
        query->with_hash = true;
    else if (slice_is(word, "withcoord"))
        query->with_point = true;
    else if (slice_is(word, "any"))
        query->any = true;
    else if (slice_is(word, "asc"))
        query->order = GEO_NEAREST_FIRST;
    else if (slice_is(word, "desc"))
        query->order = GEO_FARTHEST_FIRST;
    else if (query->syntax == GEO_SEARCH && query->may_store && slice_is(word, "storedist"))
        query->stores_distance = true;
    else
        return false;
    return true;
}

/* Reads the option at args[0], which has `following` arguments after it. Returns how many arguments it used
 * in all, or 0 after an error reply. An option may be repeated, but not joined by its alternative. */
static int parse_option(struct call *call, const struct slice *args, int following, struct geo_query *query)
{
    struct slice word = args[0];
    if (parse_flag(word, query))
        return 1;
    if (following >= 1 && slice_is(word, "count"))
        return parse_count(call, args[1], query) ? 2 : 0;

    if (query->syntax != GEO_SEARCH) {
        if (query->may_store && following >= 1 && (slice_is(word, "store") || slice_is(word, "storedist"))) {
            query->destination = &args[1];
            query->stores_distance = slice_is(word, "storedist");
            return 2;
        }
    } else if (following >= 1 && !query->has_point && slice_is(word, "frommember")) {
        query->has_member = true;
        return parse_center_member(call, args[1], query) ? 2 : 0;
    } else if (following >= 2 && !query->has_member && slice_is(word, "fromlonlat")) {
        query->has_point = true;
        return arg_geo_point(call, args + 1, &query->shape.center) ? 3 : 0;
    } else if (following >= 2 && !query->shape.is_box && slice_is(word, "byradius")) {
        query->has_radius = true;
        return parse_radius(call, args + 1, &query->shape) ? 3 : 0;
    } else if (following >= 3 && !query->has_radius && slice_is(word, "bybox")) {
        query->shape.is_box = true;
        return parse_box(call, args + 1, &query->shape) ? 4 : 0;
    }
    reply_error(call->reply, ERR_SYNTAX);
    return 0;
}

/* Returns where the options start, or 0 after an error reply. */
static int parse_positional(struct call *call, struct geo_query *query)
{
    const struct slice *argv = call->argv;
    struct geo_shape *shape = &query->shape;
    if (query->syntax == GEO_RADIUS) {
        bool valid = arg_geo_point(call, argv + 2, &shape->center) && parse_radius(call, argv + 4, shape);
        return valid ? RADIUS_OPTIONS_AT : 0;
    }
    if (query->syntax == GEO_RADIUS_BY_MEMBER) {
        /* With a missing key, Redis does not look at the radius either. */
        bool valid = !query->source ||
                     (parse_center_member(call, argv[2], query) && parse_radius(call, argv + 3, shape));
        return valid ? BY_MEMBER_OPTIONS_AT : 0;
    }
    if (!query->may_store)
        return 2;
    query->destination = &argv[1];
    return 3;
}

static bool check_combination(struct call *call, const struct geo_query *query)
{
    bool is_search = query->syntax == GEO_SEARCH;
    bool stores = is_search ? query->may_store : query->destination != nullptr;
    if (stores && (query->with_distance || query->with_hash || query->with_point)) {
        reply_errorf(call->reply, "ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options",
                     is_search ? "GEOSEARCHSTORE" : "STORE option in GEORADIUS");
        return false;
    }
    bool has_center = query->has_member || query->has_point;
    if (is_search && !(has_center && (query->has_radius || query->shape.is_box))) {
        reply_errorf(call->reply, "ERR exactly one of %s can be specified for %.*s",
                     has_center ? "BYRADIUS and BYBOX" : "FROMMEMBER or FROMLONLAT",
                     SLICE_ARGS(call->argv[0]));
        return false;
    }
    return !query->any || query->count > 0 || fail(call, "ERR the ANY argument requires COUNT argument");
}

bool geo_query_parse(struct call *call, struct geo_query *query)
{
    int at = parse_positional(call, query);
    if (at == 0)
        return false;
    while (at < call->argc) {
        int used = parse_option(call, call->argv + at, call->argc - at - 1, query);
        if (used == 0)
            return false;
        at += used;
    }
    if (query->count > 0 && !query->any && query->order == GEO_UNSORTED)
        query->order = GEO_NEAREST_FIRST;
    return check_combination(call, query);
}

/* The key specifications find the first STORE and the first STOREDIST, but the last of them is the one that
 * is written. GEORADIUS has its unit where GEORADIUSBYMEMBER's options start, and fails if that reads STORE.
 */
void geo_radius_find_keys(const struct slice *argv, int argc, key_visitor *visit, void *context)
{
    visit(context, 1, KEY_READ);
    for (int at = BY_MEMBER_OPTIONS_AT; at + 1 < argc; at++) {
        if (slice_is(argv[at], "store") || slice_is(argv[at], "storedist"))
            visit(context, ++at, KEY_OW | KEY_UPDATE);
    }
}
