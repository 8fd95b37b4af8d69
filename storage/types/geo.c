#include "storage/types/geo.h"

#include <math.h>
#include <stdint.h>

static constexpr double LONGITUDE_LIMIT = 180.0;
static constexpr double LATITUDE_LIMIT = 85.05112878;
static constexpr double EARTH_RADIUS_METERS = 6372797.560856;
static constexpr double HALF_EQUATOR_METERS = 20037726.37;
static constexpr double RADIANS_PER_DEGREE = M_PI / 180.0;

enum { STEP_MAX = 26 };

/* In a grid with 2^step columns and rows. */
struct cell {
    uint32_t column, row;
    int step;
};

struct bounds {
    double west, east, south, north;
};

/* The n-th mask keeps alternate runs of 2^n bits. */
static const uint64_t run_masks[] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
                                     0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff};

static uint64_t spread_to_even_bits(uint64_t bits)
{
#pragma GCC unroll 5
    for (int n = 4; n >= 0; n--)
        bits = (bits | bits << (1 << n)) & run_masks[n];
    return bits;
}

static uint32_t gather_even_bits(uint64_t bits)
{
    bits &= run_masks[0];
#pragma GCC unroll 5
    for (int n = 0; n <= 4; n++)
        bits = (bits | bits >> (1 << n)) & run_masks[n + 1];
    return (uint32_t)bits;
}

static uint64_t cell_bits(struct cell cell)
{
    return spread_to_even_bits(cell.column) << 1 | spread_to_even_bits(cell.row);
}

/* The limit itself falls one past the last division, as it does in Redis. */
static uint32_t division_of(double degrees, double limit, int step)
{
    return (uint32_t)((degrees + limit) / (2 * limit) * (double)(1U << step));
}

static double division_start(uint32_t division, double limit, int step)
{
    return division / (double)(1U << step) * (2 * limit) - limit;
}

static struct cell cell_of(struct geo_point point, double latitude_limit, int step)
{
    return (struct cell){division_of(point.longitude, LONGITUDE_LIMIT, step),
                         division_of(point.latitude, latitude_limit, step), step};
}

static inline struct bounds cell_bounds(struct cell cell)
{
    return (struct bounds){
        .west = division_start(cell.column, LONGITUDE_LIMIT, cell.step),
        .east = division_start(cell.column + 1, LONGITUDE_LIMIT, cell.step),
        .south = division_start(cell.row, LATITUDE_LIMIT, cell.step),
        .north = division_start(cell.row + 1, LATITUDE_LIMIT, cell.step),
    };
}

/* The grid wraps round in both directions. */
static struct cell neighbour(struct cell cell, int eastward, int northward)
{
    uint32_t mask = (1U << cell.step) - 1;
    if (eastward)
        cell.column = (cell.column + (uint32_t)eastward) & mask;
    if (northward)
        cell.row = (cell.row + (uint32_t)northward) & mask;
    return cell;
}

bool geo_point_is_valid(struct geo_point point)
{
    return fabs(point.longitude) <= LONGITUDE_LIMIT && fabs(point.latitude) <= LATITUDE_LIMIT;
}

double geo_score(struct geo_point valid_point)
{
    return (double)cell_bits(cell_of(valid_point, LATITUDE_LIMIT, STEP_MAX));
}

/* ZADD can store any score. For those that do not fit, this gives what Redis's cast does on x86-64. */
static uint64_t score_bits(double score)
{
    if (score < 0)
        return score < -0x1p63 ? 1ULL << 63 : (uint64_t)(int64_t)score;
    return score < 0x1p64 ? (uint64_t)score : 0;
}

static double clamp_degrees(double degrees, double limit)
{
    if (degrees > limit)
        return limit;
    return degrees < -limit ? -limit : degrees;
}

struct geo_point geo_point_of(double score)
{
    uint64_t bits = score_bits(score);
    struct bounds cell =
        cell_bounds((struct cell){gather_even_bits(bits >> 1), gather_even_bits(bits), STEP_MAX});
    return (struct geo_point){clamp_degrees((cell.west + cell.east) / 2, LONGITUDE_LIMIT),
                              clamp_degrees((cell.south + cell.north) / 2, LATITUDE_LIMIT)};
}

void geo_hash_text(struct geo_point point, char text[GEO_HASH_LENGTH])
{
    static const char alphabet[] = "0123456789bcdefghjkmnpqrstuvwxyz";
    uint64_t bits = cell_bits(cell_of(point, 90, STEP_MAX));
    for (int i = 0; i < GEO_HASH_LENGTH - 1; i++)
        text[i] = alphabet[bits >> (2 * STEP_MAX - 5 * (i + 1)) & 31];
    /* Two bits are left for the last letter, and Redis drops them. */
    text[GEO_HASH_LENGTH - 1] = alphabet[0];
}

static double meridian_distance(double from_latitude, double to_latitude)
{
    return EARTH_RADIUS_METERS * fabs(to_latitude * RADIANS_PER_DEGREE - from_latitude * RADIANS_PER_DEGREE);
}

/* The haversine formula. */
static double distance_with_cosine(struct geo_point from, double from_cosine, struct geo_point to)
{
    double across = sin((to.longitude * RADIANS_PER_DEGREE - from.longitude * RADIANS_PER_DEGREE) / 2);
    if (across == 0)
        return meridian_distance(from.latitude, to.latitude);
    double from_radians = from.latitude * RADIANS_PER_DEGREE, to_radians = to.latitude * RADIANS_PER_DEGREE;
    double along = sin((to_radians - from_radians) / 2);
    double haversine = along * along + from_cosine * cos(to_radians) * across * across;
    return 2 * EARTH_RADIUS_METERS * asin(sqrt(haversine));
}

double geo_distance_meters(struct geo_point from, struct geo_point to)
{
    return distance_with_cosine(from, cos(from.latitude * RADIANS_PER_DEGREE), to);
}

/* Most points are clearly inside a shape or clearly outside, and polynomials show that for a fraction of the
 * cost of trigonometry. */

struct interval {
    double low, high;
};

/* For an angle of up to half a turn either way. A sine lies between x - x^3 / 6 and x. */
static struct interval haversine_bounds(double radians)
{
    double square = radians * radians / 4, shortfall = 1 - square * (1.0 / 6);
    return (struct interval){square * shortfall * shortfall, square};
}

void geo_sieve_set_reach(struct geo_sieve *sieve, double meters)
{
    sieve->reach_meters = meters;
    /* The margin is far wider than any error of rounding. Near the antipode, where distances lose their
     * precision, all is left to the exact test. */
    double angle = meters / EARTH_RADIUS_METERS, margin = 1e-9 + angle * 1e-6;
    sieve->inside_below = angle > margin ? haversine_bounds(fmin(angle - margin, 3)).low : -1;
    sieve->outside_above = angle < 3 ? haversine_bounds(angle + margin).high : INFINITY;
}

void geo_sieve_start(struct geo_sieve *sieve, const struct geo_shape *shape)
{
    double latitude = shape->center.latitude * RADIANS_PER_DEGREE;
    *sieve = (struct geo_sieve){shape, cos(latitude), sin(latitude)};
    geo_sieve_set_reach(sieve, shape->unit_meters * (shape->is_box ? shape->width / 2 : shape->radius));
}

/* Of the angle that is compared with the reach: for a box, that along the point's parallel. */
static struct interval estimate_haversine(const struct geo_sieve *sieve, struct geo_point point)
{
    const struct geo_shape *shape = sieve->shape;
    double north = (point.latitude - shape->center.latitude) * RADIANS_PER_DEGREE;
    double east = fabs(point.longitude - shape->center.longitude);
    struct interval across = haversine_bounds((east > 180 ? 360 - east : east) * RADIANS_PER_DEGREE);

    /* The cosine of the point's latitude is within north^2 / 2 of the tangent at the center's. */
    double tangent = sieve->center_cosine - sieve->center_sine * north, error = north * north / 2;
    struct interval cosine = {tangent > error ? tangent - error : 0, tangent + error};
    if (shape->is_box)
        return (struct interval){cosine.low * cosine.low * across.low,
                                 cosine.high * cosine.high * across.high};
    struct interval along = haversine_bounds(north);
    return (struct interval){along.low + sieve->center_cosine * cosine.low * across.low,
                             along.high + sieve->center_cosine * cosine.high * across.high};
}

double geo_sieve_meters(const struct geo_sieve *sieve, struct geo_point point)
{
    return distance_with_cosine(sieve->shape->center, sieve->center_cosine, point);
}

bool geo_sieve_passes(const struct geo_sieve *sieve, struct geo_point point)
{
    const struct geo_shape *shape = sieve->shape;
    if (shape->is_box &&
        meridian_distance(point.latitude, shape->center.latitude) > shape->height * shape->unit_meters / 2)
        return false;
    struct interval haversine = estimate_haversine(sieve, point);
    if (haversine.low > sieve->outside_above)
        return false;
    if (haversine.high < sieve->inside_below)
        return true;

    /* A box's width is measured at the latitude of the point. */
    struct geo_point abreast = {shape->center.longitude, point.latitude};
    double meters = shape->is_box ? geo_distance_meters(point, abreast) : geo_sieve_meters(sieve, point);
    return !(meters > sieve->reach_meters);
}

static struct bounds shape_bounds(const struct geo_shape *shape)
{
    double half_height = shape->unit_meters * (shape->is_box ? shape->height / 2 : shape->radius);
    double half_width = shape->unit_meters * (shape->is_box ? shape->width / 2 : shape->radius);
    double latitude = shape->center.latitude, longitude = shape->center.longitude;
    double rise = half_height / EARTH_RADIUS_METERS / RADIANS_PER_DEGREE;
    /* The shape spans the most longitude at its edge nearest the pole. */
    double edge = latitude < 0 ? latitude - rise : latitude + rise;
    double run = half_width / EARTH_RADIUS_METERS / cos(edge * RADIANS_PER_DEGREE) / RADIANS_PER_DEGREE;
    return (struct bounds){longitude - run, longitude + run, latitude - rise, latitude + rise};
}

/* A grid whose cells are somewhat larger than the shape's reach. */
static int estimate_step(const struct geo_shape *shape)
{
    double half_width = shape->width / 2, half_height = shape->height / 2;
    double reach = shape->is_box ? sqrt(half_width * half_width + half_height * half_height) : shape->radius;
    reach *= shape->unit_meters;
    if (reach == 0)
        return STEP_MAX;

    int step = -1;
    while (reach < HALF_EQUATOR_METERS) {
        reach *= 2;
        step++;
    }
    /* Cells get narrower towards the poles. */
    double latitude = fabs(shape->center.latitude);
    step -= (latitude > 66) + (latitude > 80);
    if (step < 1)
        return 1;
    return step < STEP_MAX ? step : STEP_MAX;
}

static bool neighbours_fall_short(struct cell middle, struct bounds wanted)
{
    return cell_bounds(neighbour(middle, 0, 1)).north < wanted.north ||
           cell_bounds(neighbour(middle, 0, -1)).south > wanted.south ||
           cell_bounds(neighbour(middle, 1, 0)).east < wanted.east ||
           cell_bounds(neighbour(middle, -1, 0)).west > wanted.west;
}

static bool is_out_of_reach(struct bounds middle, struct bounds wanted, int eastward, int northward)
{
    return (northward < 0 && middle.south < wanted.south) || (northward > 0 && middle.north > wanted.north) ||
           (eastward < 0 && middle.west < wanted.west) || (eastward > 0 && middle.east > wanted.east);
}

size_t geo_cover(const struct geo_shape *shape, struct geo_score_range ranges[GEO_CELLS_MAX])
{
    static const struct {
        int eastward, northward;
    } directions[GEO_CELLS_MAX] = {{0, 0}, {0, 1},  {0, -1}, {1, 0},  {-1, 0},
                                   {1, 1}, {-1, 1}, {1, -1}, {-1, -1}};

    struct bounds wanted = shape_bounds(shape);
    struct cell middle = cell_of(shape->center, LATITUDE_LIMIT, estimate_step(shape));
    if (middle.step > 1 && neighbours_fall_short(middle, wanted))
        middle = cell_of(shape->center, LATITUDE_LIMIT, middle.step - 1);
    struct bounds middle_bounds = cell_bounds(middle);

    size_t count = 0;
    int shift = 2 * (STEP_MAX - middle.step);
    for (size_t i = 0; i < GEO_CELLS_MAX; i++) {
        int eastward = directions[i].eastward, northward = directions[i].northward;
        if (middle.step > 1 && is_out_of_reach(middle_bounds, wanted, eastward, northward))
            continue;
        uint64_t bits = cell_bits(neighbour(middle, eastward, northward));
        struct geo_score_range range = {(double)(bits << shift), (double)((bits + 1) << shift)};
        /* In the coarsest grid, opposite neighbours are one cell. */
        if (count == 0 || range.min != ranges[count - 1].min)
            ranges[count++] = range;
    }
    return count;
}
