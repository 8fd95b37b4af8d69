/* Places on the globe as sorted-set scores, and searching them by area.
 *
 * A score interleaves 26 bits of latitude (the even bits) with 26 of longitude, so each cell of a grid of
 * 2^step by 2^step is one range of scores. The arithmetic follows Redis's operation for operation, because
 * the last digits of coordinates and distances show in replies. */
#pragma once

#include <stdbool.h>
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

/* If so, also gives the distance from the shape's center. */
bool geo_shape_contains(const struct geo_shape *shape, struct geo_point point, double *meters);

/* Gives the cells that cover the shape, in the order in which Redis searches them, and returns how many. */
size_t geo_cover(const struct geo_shape *shape, struct geo_score_range ranges[GEO_CELLS_MAX]);
