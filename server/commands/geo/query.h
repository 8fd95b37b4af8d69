/* The arguments of GEOSEARCH and of the older GEORADIUS commands. */
#pragma once

#include "server/commands/geo/shared.h"

enum geo_syntax {
    GEO_RADIUS,           /* key longitude latitude radius unit ... */
    GEO_RADIUS_BY_MEMBER, /* key member radius unit ... */
    GEO_SEARCH,           /* key ... */
};

enum geo_order { GEO_UNSORTED, GEO_NEAREST_FIRST, GEO_FARTHEST_FIRST };

struct geo_query {
    /* Set before parsing. */
    enum geo_syntax syntax;
    bool may_store;
    const struct entry *source; /* nullptr if the key is missing; the shape may then be incomplete. */

    struct geo_shape shape;
    bool has_member, has_point, has_radius;
    bool with_distance, with_hash, with_point;
    enum geo_order order;
    int64_t count; /* Zero for all. */
    bool any;      /* Stop searching at `count` matches. */
    const struct slice *destination;
    bool stores_distance;
};

/* Returns false after an error reply. */
bool geo_query_parse(struct call *call, struct geo_query *query);

/* The key finder for GEORADIUS and GEORADIUSBYMEMBER. */
void geo_radius_find_keys(const struct slice *argv, int argc, key_visitor *visit, void *context);
