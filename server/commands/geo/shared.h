/* Arguments and replies that the geo commands share. The arg_ functions return false after an error reply. */
#pragma once

#include "server/call.h"
#include "storage/types/geo.h"

/* Reads a longitude and a latitude. */
bool arg_geo_point(struct call *call, const struct slice *args, struct geo_point *point);
bool arg_geo_unit(struct call *call, struct slice name, double *meters);

void reply_geo_point(struct reply *reply, struct geo_point point);

/* A bulk string with four decimals. */
void reply_geo_distance(struct reply *reply, double distance);
