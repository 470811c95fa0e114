#pragma once

#include "fit_state.h"

double t4_atan2(double y, double x);
Sight t4_sight(const Track *track, Vec point, double time, double lag);
Link t4_link(const Fit *fit, const Sight *first, const Sight *second);
double t4_link_bits(const Fit *fit, const Link *link, double reach); /* only for comparing links */
void t4_find_time(const Fit *fit, Pair *pair);
