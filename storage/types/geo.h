/* Places on the globe as sorted-set scores, and searching them by area.
 *
 * A score interleaves 26 bits of latitude (the even bits) with 26 of longitude, so each cell of a grid of
 * 2^step by 2^step is one range of scores. The arithmetic follows Redis's operation for operation, because
 * the last digits of coordinates and distances show in replies. */
#pragma once

#include <stddef.h>

enum { GEO_HASH_LENGTH = 11, GEO_CELLS_MAX = 9 };

/* In degrees. */
struct geo_point {
    double longitude;
    double latitude;
};

/* A circle or a box. Its lengths are in units of `unit_meters`. */
struct geo_shape {
    struct geo_point center;
    bool is_box;
    double radius;
    double width, height;
    double unit_meters;
};

/* From `min` up to but not including `max`. */
struct geo_score_range {
    double min, max;
};

/* The poles are left out, as on a Mercator map. */
bool geo_point_is_valid(struct geo_point point);

double geo_score(struct geo_point valid_point);

/* The middle of the score's cell. Any score gives some point. */
struct geo_point geo_point_of(double score);

/* The standard geohash, whose grid reaches the poles. */
void geo_hash_text(struct geo_point point, char text[GEO_HASH_LENGTH]);

double geo_distance_meters(struct geo_point from, struct geo_point to);

/* Tests many points against one shape. The fields are private. */
struct geo_sieve {
    const struct geo_shape *shape;
    double center_cosine, center_sine;  /* Of its latitude. */
    double reach_meters;                /* The radius, or half the width. */
    double inside_below, outside_above; /* Haversines that leave no doubt. */
};

void geo_sieve_start(struct geo_sieve *sieve, const struct geo_shape *shape);

/* Replaces the radius, or half the width. */
void geo_sieve_set_reach(struct geo_sieve *sieve, double meters);
bool geo_sieve_passes(const struct geo_sieve *sieve, struct geo_point point);

/* From the shape's center. */
double geo_sieve_meters(const struct geo_sieve *sieve, struct geo_point point);

/* Gives the cells that cover the shape, in the order in which Redis searches them, and returns how many. */
size_t geo_cover(const struct geo_shape *shape, struct geo_score_range ranges[GEO_CELLS_MAX]);
