/* Turning points back into times, ranges and elevations, and pairs of them into whole steps. */
#pragma once

#include "fit_state.h"

/* A point as the sensor would have seen it. */
typedef struct {
    double time, range, radius, rise; /* the last is the sine of the elevation */
    double per_range, per_cos;
    double sweep, per_sweep; /* how far the beam moves to the side there in one tick */
    Vec point;
    Vec jolted;  /* what one jolt adds to the misses of a link */
    int is_sure; /* close to a fast sensor, the motion can cancel the spin, and then time is hard to tell */

    /* A glance leaves these out: */
    Axes ray;
    Vec arm;
    Vec carried; /* how the vehicle's motion moves the beam there in one tick, along the ray's axes */
} Sight;

/* The whole steps that best explain a pair, and what they miss in range, to the side and upwards. */
typedef struct {
    double ticks, jolts;
    Vec miss;
} Link;

INLINE double arc_tangent(double y, double x) {
    double low = at_most(magnitude(x), magnitude(y)), high = at_least(magnitude(x), magnitude(y));
    double wide = low > 0.41421356 * high;
    double t = (low - wide * high) / at_least(wide * low + high, DBL_MIN), t2 = t * t, t4 = t2 * t2,
           t8 = t4 * t4;
    /* Taylor's series, with the last term adjusted for those left out. */
    double series = (1 - t2 * (1. / 3)) + t4 * (1. / 5 - t2 * (1. / 7)) +
                    t8 * ((1. / 9 - t2 * (1. / 11)) + t4 * (1. / 13 - t2 * (1. / 15)) +
                          t8 * (1. / 17 - t2 * (1. / 21.8)));
    double radians = t * series + wide * (PI / 4);
    radians = magnitude(y) > magnitude(x) ? PI / 2 - radians : radians;
    radians = x < 0 ? PI - radians : radians;
    return y < 0 ? -radians : radians;
}

/* The span of a track whose knots are about evenly spaced. */
INLINE uint32_t span_near(const Sensor *sensor, double time) {
    double first = sensor->knots[0].time, n_spans = sensor->n_knots - 1;
    return (uint32_t)at_least(
        at_most((time - first) * n_spans / (sensor->knots[sensor->n_knots - 1].time - first), n_spans - 1),
        0);
}

/* The origin depends on the time and the time on the azimuth from there, so this starts from a guess. */
void t4_see(Sight *sight, const Fit *fit, const Laser *laser, Vec point, double time);

#define N_GLANCED 16

/* Sees several points at once, less exactly. `times` has guesses, which lie close together. A point that
 * turns out to be far from them is not sure. */
void t4_glance(Sight sights[N_GLANCED], const Fit *fit, const Laser *laser, const uint32_t points[N_GLANCED],
               const float times[N_GLANCED]);

INLINE void copy_glance(Sight *to, const Sight *from) { memcpy(to, from, offsetof(Sight, ray)); }

/* The direction in which a point has to move for its range, time or elevation to grow, given that a move to
 * the side also changes when it is seen. */
INLINE Vec way_of(const Sight *sight, int axis) {
    Vec later = scale(sight->per_sweep, sight->ray.y);
    if (axis == 1) return later;
    return axis == 0 ? add_scaled(sight->ray.x, -sight->carried.x, later)
                     : scale(sight->per_range, add_scaled(sight->ray.z, -sight->carried.z, later));
}

/* The metres that one unit of range, time or elevation is worth there. */
INLINE Vec metres_of(const Sight *sight) { return vec(1, sight->sweep, sight->range); }

/* How a move shows in the three misses of a link. */
INLINE Vec as_misses(const Sight *sight, Vec move) {
    Vec seen = along(&sight->ray, move);
    return vec(seen.x - sight->carried.x * seen.y * sight->per_sweep, seen.y,
               seen.z - sight->carried.z * seen.y * sight->per_sweep);
}

INLINE double elevation_miss(const Sight *first, const Sight *second) {
    return (second->rise - first->rise) * second->range * second->per_cos;
}

/* A length to which the misses of a pair are roughly proportional. */
INLINE double reach_of(const Sight *first, const Sight *second) {
    const Vec move = sub(second->point, first->point);
    return magnitude(move.x) + magnitude(move.y) + magnitude(move.z) +
           0.003 * at_most(second->range, magnitude(second->point.x) + magnitude(second->point.y) + 1);
}

INLINE double off_range_grid(const Fit *fit, double range) {
    return range - fit->sensor->range_unit * nearest(range * fit->per_unit);
}

/* Takes a known move of the second point out of the misses, and then whole units and ticks. */
INLINE Link link_with(const Fit *fit, const Sight *first, const Sight *second, Vec moved) {
    double elapsed = second->time - first->time - moved.y * second->per_sweep, ticks = nearest(elapsed);
    return (Link){ticks,
                  0,
                  {off_range_grid(fit, second->range - first->range - moved.x),
                   (elapsed - ticks) * second->sweep, elevation_miss(first, second) - moved.z}};
}

/* Jolts are told only for adjacent points. */
INLINE Link link_of(const Fit *fit, const Sight *first, const Sight *second) {
    const Sensor *sensor = fit->sensor;
    if (sensor->jolt == 0) return link_with(fit, first, second, vec(0, 0, 0));
    Vec one = second->jolted;
    double due = sensor->jolts_per_time * (second->time - first->time), least = DBL_MAX;
    Link best = {0, 0, {0, 0, 0}};
    for (int i = 0; i < 3; i++) {
        double jolts = nearest(due) + (i == 2 ? -1 : i);
        Link link = link_with(fit, first, second, scale(jolts - due, one));
        double square = dot(link.miss, link.miss);
        link.jolts = jolts;
        if (i == 0 && square < 0.002 * dot(one, one)) return link;
        square *= 1 + 3 * (jolts - due) * (jolts - due);
        if (square < least) least = square, best = link;
    }
    return best;
}
