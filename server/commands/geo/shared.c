#include "server/commands/geo/shared.h"

#include <math.h>

#include "server/args.h"
#include "storage/base/real.h"

bool arg_geo_point(struct call *call, const struct slice *args, struct geo_point *point)
{
    if (!arg_double(call, args[0], &point->longitude, nullptr) ||
        !arg_double(call, args[1], &point->latitude, nullptr))
        return false;
    if (geo_point_is_valid(*point))
        return true;
    reply_errorf(call->reply, "ERR invalid longitude,latitude pair %f,%f", point->longitude, point->latitude);
    return false;
}

bool arg_geo_unit(struct call *call, struct slice name, double *meters)
{
    static const struct {
        const char *name;
        double meters;
    } units[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.34}};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (slice_is(name, units[i].name)) {
            *meters = units[i].meters;
            return true;
        }
    }
    reply_error(call->reply, "ERR unsupported unit provided. please use M, KM, FT, MI");
    return false;
}

void reply_geo_point(struct reply *reply, struct geo_point point)
{
    reply_array(reply, 2);
    reply_double(reply, point.longitude);
    reply_double(reply, point.latitude);
}

void reply_geo_distance(struct reply *reply, double distance)
{
    enum { SCALE = 10000 };

    uint64_t scaled = (uint64_t)llrint(distance * SCALE);
    char text[2 * INT_TEXT_MAX];
    reply_bulk(reply, (struct slice){text, fixed_point_format(text, scaled / SCALE, scaled % SCALE, SCALE)});
}
