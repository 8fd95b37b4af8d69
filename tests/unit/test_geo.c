/* The sieve's shortcuts against plain distances. */
#include <criterion/criterion.h>
#include <math.h>

#include "storage/base/random.h"
#include "storage/types/geo.h"

static double uniform(double limit)
{
    return ((double)random_below(2000001) / 1000000 - 1) * limit;
}

static struct geo_point random_point_near(struct geo_point center, double degrees)
{
    return (struct geo_point){remainder(center.longitude + uniform(2 * degrees), 360),
                              fmax(-85.05, fmin(85.05, center.latitude + uniform(degrees)))};
}

Test(geo, a_point_is_inside_just_when_the_shape_reaches_it)
{
    static const double stretches[] = {0, 0.5, 0.99, 1 - 1e-5, 1 - 1e-12, 1, 1 + 1e-5, 1.01, 2, 1e9};
    random_seed(1);
    for (int i = 0; i < 20000; i++) {
        struct geo_shape shape = {random_point_near((struct geo_point){0, 0}, 90), .is_box = i % 2,
                                  .height = INFINITY, .unit_meters = 1};
        struct geo_point point = random_point_near(shape.center, 200 / pow(2, (double)random_below(28)));
        double meters =
            shape.is_box
                ? geo_distance_meters(point, (struct geo_point){shape.center.longitude, point.latitude})
                : geo_distance_meters(shape.center, point);
        for (size_t j = 0; j < sizeof stretches / sizeof *stretches; j++) {
            shape.radius = meters * stretches[j];
            shape.width = 2 * shape.radius;
            struct geo_sieve sieve;
            geo_sieve_start(&sieve, &shape);
            if (geo_sieve_passes(&sieve, point) != (meters <= shape.radius))
                cr_assert_fail("a point at %.17g m was misjudged for a reach of %.17g m", meters,
                               shape.radius);
        }
    }
}
