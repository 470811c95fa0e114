/* Comparing a point with the place that the format predicts for a laser and a firing. */
#pragma once

#include "fit_state.h"

typedef struct {
    Vec miss; /* along the ray's axes */
    Axes ray;
    Vec arm;
    double scale; /* in metres, of which `Fit.miss_noise` is a share */
    double size;  /* the square of the miss, against the usual noise */
    double units, nudge, jolt;
} Miss;

/* Brings `beams` and `rays` up to date with the sensor. */
void t4_lay_rays(Fit *fit);

/* How far one nudge moves the point, along its ray's axes. */
Vec t4_nudge_move(const Miss *miss, const Fit *fit, uint32_t firing);

/* Tries whether a nudge or a jolt of its own explains the miss much better. */
void t4_pick_steps(Miss *miss, const Fit *fit, uint32_t firing);

INLINE double size_against_noise(const Fit *fit, const Miss *miss, Vec parts) {
    Vec shares = vec(parts.x * fit->per_noise.x, parts.y * fit->per_noise.y, parts.z * fit->per_noise.z);
    return dot(shares, shares) / (miss->scale * miss->scale);
}

#define DOUBTFUL_SIZE 16 /* at which a point counts for half */
#define GOOD_SIZE 60     /* below which nothing better is looked for */

INLINE void measure_miss(Miss *miss, const Fit *fit, Vec point, uint32_t laser, uint32_t firing,
                         int may_pick) {
    const Head *head = &fit->beams->heads[firing];
    const Axes axes = {head->x, head->y, head->z}, *ray = &fit->rays[laser];
    /* The point is moved to where it would be without the laser's lag. */
    miss->arm = add_scaled(sub(point, head->origin), -fit->sensor->lasers[laser].lag, head->velocity);
    miss->ray =
        (Axes){from_axes(&axes, ray->x), mix(ray->y.x, axes.x, ray->y.y, axes.y), from_axes(&axes, ray->z)};
    miss->miss = sub(along(&miss->ray, miss->arm), fit->sensor->lasers[laser].start);
    miss->scale = magnitude(miss->miss.x) + fit->sensor->reach;
    miss->units = nearest(miss->miss.x * fit->per_unit);
    miss->miss.x -= miss->units * fit->sensor->range_unit;
    miss->nudge = miss->jolt = 0;
    miss->size = size_against_noise(fit, miss, miss->miss);
    if (may_pick && (miss->size > GOOD_SIZE / 4 || fit->has_nudges)) t4_pick_steps(miss, fit, firing);
}

INLINE void set_noise(Fit *fit, Vec noise) {
    fit->miss_noise = noise;
    fit->per_noise = vec(fit->has_range_unit / noise.x, 1 / noise.y, 1 / noise.z);
}

/* The weight of each axis. A point that is far off in one of them is in doubt in all. */
INLINE Vec weights_of(const Fit *fit, const Miss *miss, double usual_size) {
    double doubt =
        1 / ((1 + miss->size / (DOUBTFUL_SIZE * usual_size)) * usual_size * miss->scale * miss->scale);
    return scale(doubt, vec(fit->per_noise.x * fit->per_noise.x, fit->per_noise.y * fit->per_noise.y,
                            fit->per_noise.z * fit->per_noise.z));
}
