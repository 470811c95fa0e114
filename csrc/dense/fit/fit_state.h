/* The state of a fit of a model to points. Only the encoder does this, so anything in this folder may be
 * tuned.
 *
 * All evidence comes from PAIRS, two successive points of one laser. Under the right model their
 * elevations are equal, and their ranges and azimuths differ by whole units. Neither lasers nor sensors
 * need to be told apart beforehand: a pair that straddles two is just an outlier.
 */
#pragma once

#include "../format1/sensor_model.h"

#define COARSE_KNOTS 13
#define COARSE_KNOT_BITS 12
#define END_TIME ((COARSE_KNOTS - 1) << COARSE_KNOT_BITS)
#define START_TIME ((END_TIME - TURN) / 2) /* where a scan is taken to start, give or take as much again */
#define MAX_PAIRS 1500
#define N_JOLT_UNKNOWNS 4
#define MAX_UNKNOWNS (6 * MAX_KNOTS + N_JOLT_UNKNOWNS)

typedef struct {
    size_t begin, end;
} Stretch;

/* A point as the sensor of a model would have seen it. */
typedef struct {
    double time, range, radius, rise; /* the last is the sine of the elevation */
    uint32_t span;
    Ray ray;
    Vec carried; /* how the vehicle's motion moves it in one tick, along the ray's axes */
    Vec sweep;   /* the same, with the sensor's spin */
} Sight;

/* The whole steps that best explain a pair, and what they miss, along the second ray's axes. */
typedef struct {
    double ticks, units, jolts;
    Vec miss;
} Link;

typedef struct {
    Vec first, second;
    double time;  /* of the first point, when last seen */
    double lag;   /* the ticks by which the laser points ahead of the time */
    double reach; /* a length to which its misses are roughly proportional */
} Pair;

typedef struct {
    Model model;
    Track track;
    int has_range_unit;
    Vec typical_miss; /* per metre of a pair's reach */
    size_t n_lags, n_pairs;
    struct {
        double rise, ticks;
    } lags[MAX_LASERS];
    Pair pairs[MAX_PAIRS];
    struct {
        Sight first, second;
        Link link;
    } seen[MAX_PAIRS];
    double normal[MAX_UNKNOWNS][MAX_UNKNOWNS], gradient[MAX_UNKNOWNS];
    uint32_t n_successions[MAX_LASERS][MAX_LASERS];
} Fit;

INLINE double length(Vec v) { return __builtin_sqrt(dot(v, v)); }
INLINE Vec direction(Vec v) { return scale(1 / length(v), v); }

INLINE double elevation_gap(const Sight *from, const Sight *to) {
    return (to->rise - from->rise) * to->range / to->radius;
}

INLINE Section part_of(const Section *whole, size_t begin, size_t end) {
    return (Section){whole->rows + 4 * whole->n_columns * begin,
                     end - begin,
                     whole->n_columns,
                     whole->n_lasers,
                     whole->lasers + begin,
                     whole->moods + begin,
                     whole->steps + begin};
}

INLINE Vec point_at(const Section *section, size_t point) {
    return vec(float_of(value_at(section, point, 0)), float_of(value_at(section, point, 1)),
               float_of(value_at(section, point, 2)));
}

INLINE double part(Vec v, int axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }
/* An angle that is off at the first point is off by this much more at the second. */
INLINE double leverage(const Sight *first, const Sight *second, int axis) {
    return axis == 0 ? 1 : axis == 1 ? second->radius / first->radius : second->range / first->range;
}

/* How much a miss shrinks if both points are taken one tick later on the track. */
INLINE double gain_per_tick(const Sight *first, const Sight *second, int axis) {
    return part(second->carried, axis) - leverage(first, second, axis) * part(first->carried, axis);
}

/* Cauchy's weights, under which an outlier counts for next to nothing. */
INLINE double weight_of(const Fit *fit, const Pair *pair, const Link *link, int axis) {
    if (axis < 2 && !fit->has_range_unit) return 0;
    double usual = 2.2 * part(fit->typical_miss, axis) * pair->reach, miss = part(link->miss, axis);
    return 1 / (usual * usual + miss * miss);
}

/* The small rotation that leads from one knot to the next. */
INLINE Vec turn_between(const Knot *from, const Knot *to) {
    return scale(2, add(mix(from->w, to->axis, -to->w, from->axis), cross(from->axis, to->axis)));
}

/* Straight between the powers of two, which is close enough to count bits and to average scales. */
INLINE double rough_log2(double x) {
    return bits_of_float((float)at_least(at_most(x, 1e30), 1e-30)) * 0x1p-23 - 127;
}
INLINE double rough_exp2(double x) { return float_of((uint32_t)((within(x, 100) + 127) * 0x1p23)); }
