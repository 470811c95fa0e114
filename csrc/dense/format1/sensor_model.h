/* Dense format 1. Everything in this folder is frozen: stored packs depend on each constant and on the
 * order of each floating-point operation. docs/dense-format-1.md is the specification.
 *
 * This file has what the format knows about one spinning LiDAR during one scan, and about each of its points.
 *
 * A point lies at a whole number of range units along a ray. The ray starts at the sensor's moving
 * origin, with its laser's elevation and an azimuth that advances by whole ticks.
 */
#pragma once

#include <stddef.h>

#include "../geometry.h"

#define MAX_KNOTS 25
#define MAX_LASERS 256
#define MAX_FLOOR_BITS 63
#define N_STRIDES 12

/* The sensor's place and rotation at one time. Poses in between are interpolated. */
typedef struct {
    Vec origin;
    double w; /* with `axis`, a quaternion of any length */
    Vec axis;
} Knot;

typedef struct {
    uint32_t n_knots;   /* 0 if no model fits */
    uint32_t knot_bits; /* knots are 2^knot_bits ticks apart */
    Knot knots[MAX_KNOTS];
    double range_unit;
    /* A motion correction that reads a sine table turns the cloud about z in jolts, not smoothly. */
    double jolt_radians; /* 0 if there are none */
    double jolts_per_tick;
    Vec lever;                    /* from the centre of that turn to the sensor */
    double near_noise, far_noise; /* rounding errors, in metres and in metres per metre of range */
    uint32_t floor_bits[3];       /* each coordinate is a multiple of 2^-floor_bits */
    uint32_t strides[N_STRIDES];  /* the commonest advances of time */
} Model;

/* How a point is coded. */
typedef enum {
    FOLLOWS,  /* as a change from the last point of its laser */
    REPEATS,  /* as a copy of the point before it, which the two returns of one pulse can be */
    RESTARTS, /* with a new time, direction and range for its laser */
    STRAYS,   /* as plain coordinates, since it does not fit the model */
    N_STEP_TYPES
} StepType;

#define OFF_GRID (1u << 20) /* a miss that says that the coordinate is stored whole */

/* How a point differs from the last of its laser; if it RESTARTS, from zero. */
typedef struct {
    int32_t ticks, range, jolts;
    uint16_t azimuth, elevation; /* only if it RESTARTS */
    /* For each coordinate, in the order of coding: its distance from the prediction, folded, or OFF_GRID.
     * Then, and if the point STRAYS, the coordinate's own bits are in `bits`. */
    uint32_t misses[3], bits[3];
    uint8_t type, laser;
} Step;

/* The sensor's place and its axes. It spins about z, from x towards y. */
typedef struct {
    Vec origin, x, y, z;
} Pose;

/* The sensor's motion, as a straight span from each knot to the next. */
typedef struct {
    uint32_t n_spans, knot_bits;
    struct {
        Pose start, per_tick;
    } spans[MAX_KNOTS - 1];
} Track;

static inline Pose pose_of(const Knot *knot) {
    double w = knot->w, x = knot->axis.x, y = knot->axis.y, z = knot->axis.z;
    double k = 2 / (w * w + dot(knot->axis, knot->axis));
    return (Pose){knot->origin,
                  {1 - k * (y * y + z * z), k * (x * y + w * z), k * (x * z - w * y)},
                  {k * (x * y - w * z), 1 - k * (x * x + z * z), k * (y * z + w * x)},
                  {k * (x * z + w * y), k * (y * z - w * x), 1 - k * (x * x + y * y)}};
}

static inline void lay_track(Track *track, const Model *model) {
    double k = 1.0 / (1 << model->knot_bits);
    track->n_spans = model->n_knots - 1;
    track->knot_bits = model->knot_bits;
    for (uint32_t i = 0; i < track->n_spans; i++) {
        Pose a = pose_of(&model->knots[i]), b = pose_of(&model->knots[i + 1]);
        track->spans[i].start = a;
        track->spans[i].per_tick = (Pose){scale(k, sub(b.origin, a.origin)), scale(k, sub(b.x, a.x)),
                                          scale(k, sub(b.y, a.y)), scale(k, sub(b.z, a.z))};
    }
}

INLINE uint32_t span_at(const Track *track, int32_t time) {
    uint32_t span = time < 0 ? 0 : (uint32_t)time >> track->knot_bits;
    return span < track->n_spans ? span : track->n_spans - 1;
}

INLINE Pose pose_at(const Track *track, uint32_t span, double time) {
    const Pose *start = &track->spans[span].start, *rate = &track->spans[span].per_tick;
    double ticks = time - (span << track->knot_bits);
    return (Pose){add_scaled(start->origin, ticks, rate->origin), add_scaled(start->x, ticks, rate->x),
                  add_scaled(start->y, ticks, rate->y), add_scaled(start->z, ticks, rate->z)};
}

/* The directions in which a point moves when its range, its azimuth and its elevation grow. */
typedef struct {
    Vec out, side, up;
} Ray;

INLINE Ray ray_of(const Pose *pose, Angle azimuth, Angle elevation) {
    Vec level = mix(azimuth.cos, pose->x, azimuth.sin, pose->y);
    return (Ray){mix(elevation.cos, level, elevation.sin, pose->z),
                 mix(azimuth.cos, pose->y, -azimuth.sin, pose->x),
                 mix(elevation.cos, pose->z, -elevation.sin, level)};
}

INLINE Vec along(const Ray *ray, Vec v) { return vec(dot(v, ray->out), dot(v, ray->side), dot(v, ray->up)); }

/* How far one radian of jolt moves a point that is `arm` from the sensor, along its ray's axes. */
INLINE Vec jolted(const Model *model, const Ray *ray, Vec arm) {
    double x = arm.x + model->lever.x, y = arm.y + model->lever.y;
    return vec(x * ray->out.y - y * ray->out.x, x * ray->side.y - y * ray->side.x,
               x * ray->up.y - y * ray->up.x);
}

/* A run of points from one sensor, and what is known of each. */
typedef struct {
    uint8_t *rows;
    size_t n_points, n_columns;
    uint32_t n_lasers;
    uint8_t *lasers; /* which laser each point belongs to; a laser is just a history to predict from */
    uint8_t *moods;  /* one of the moods below for each point */
} Section;

/* A point's mood says how much its range has changed lately. It chooses contexts for the other columns. */
enum { SMOOTH, ROUGH, EDGE, REPEATED, N_MOODS };

INLINE void set_value(const Section *section, size_t point, size_t column, uint32_t bits) {
    memcpy(section->rows + 4 * (point * section->n_columns + column), &bits, sizeof bits);
}
