/* Geo commands on named members. A geo index is an ordinary sorted set. */
#include "server/args.h"
#include "server/commands/geo/shared.h"
#include "server/commands/zset/shared.h"
#include "storage/base/alloc.h"

static void cmd_geoadd(struct call *call)
{
    unsigned options = 0;
    int at = 2;
    for (; at < call->argc; at++) {
        unsigned option = zadd_option_named(call->argv[at]) & (ZADD_NX | ZADD_XX | ZADD_CH);
        if (!option)
            break;
        options |= option;
    }
    if (at == call->argc || (call->argc - at) % 3 != 0 || (options & ZADD_NX && options & ZADD_XX)) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }

    size_t count = (size_t)(call->argc - at) / 3, parsed = 0;
    struct zset_item few[16];
    struct zset_item *items = count <= COUNT_OF(few) ? few : mem_alloc(count * sizeof *items);
    for (struct geo_point point; at < call->argc && arg_geo_point(call, call->argv + at, &point); at += 3)
        items[parsed++] = (struct zset_item){call->argv[at + 2], geo_score(point)};
    if (parsed == count)
        zadd_items(call, options, items, count);
    if (items != few)
        mem_free(items);
}

static void reply_each_member(struct call *call, void (*write)(struct reply *, struct geo_point),
                              void (*write_missing)(struct reply *))
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    reply_array(call->reply, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++) {
        double score;
        if (state == KEY_FOUND && zset_score(&entry, call->argv[i], &score))
            write(call->reply, geo_point_of(score));
        else
            write_missing(call->reply);
    }
}

static void cmd_geopos(struct call *call)
{
    reply_each_member(call, reply_geo_point, reply_null_array);
}

static void reply_geo_hash(struct reply *reply, struct geo_point point)
{
    char text[GEO_HASH_LENGTH];
    geo_hash_text(point, text);
    reply_bulk(reply, (struct slice){text, sizeof text});
}

static void cmd_geohash(struct call *call)
{
    reply_each_member(call, reply_geo_hash, reply_null);
}

static void cmd_geodist(struct call *call)
{
    if (call->argc > 5) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    double unit_meters = 1;
    if (call->argc == 5 && !arg_geo_unit(call, call->argv[4], &unit_meters))
        return;

    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_ZSET, &entry);
    double from, to;
    if (state == KEY_FOUND && zset_score(&entry, call->argv[2], &from) &&
        zset_score(&entry, call->argv[3], &to))
        reply_geo_distance(call->reply,
                           geo_distance_meters(geo_point_of(from), geo_point_of(to)) / unit_meters);
    else if (state != KEY_WRONG_TYPE)
        reply_null(call->reply);
}

static const struct command geo_places_commands[] = {
    {"geoadd", cmd_geoadd, .arity = -5, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .since = "3.2.0",
     .syntax = "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
     .summary = "Adds members at the given coordinates, or moves them there.", .member = 4},
    {"geopos", cmd_geopos, .arity = -2, .flags = CMD_READONLY, .acl = ACL_GEO, .keys = {KEY_AT(1, KEY_READ)},
     .since = "3.2.0", .syntax = "key [member [member ...]]", .summary = "Gives the coordinates of members."},
    {"geohash", cmd_geohash, .arity = -2, .flags = CMD_READONLY, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "3.2.0", .syntax = "key [member [member ...]]",
     .summary = "Gives the positions of members as standard geohashes."},
    {"geodist", cmd_geodist, .arity = -4, .flags = CMD_READONLY, .acl = ACL_GEO,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "3.2.0", .syntax = "key member1 member2 [M | KM | FT | MI]",
     .summary = "Measures the way between two members over the globe.", .member = 2},
};

COMMAND_FAMILY("geo", geo_places_commands)
