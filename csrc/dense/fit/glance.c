/* What t4_see does, for many points, in float32 and with the track taken as straight between them. */
#include "sight.h"

typedef float Four __attribute__((vector_size(16)));
typedef int32_t Truths __attribute__((vector_size(16)));

typedef struct {
    Four x, y, z;
} Fours;

#define N_FOURS (N_GLANCED / 4)
#define FARTHEST_TICKS 2000

INLINE Four all(double value) { return (Four){0, 0, 0, 0} + (float)within(value, 1e30); }
INLINE Fours all_of(Vec v) { return (Fours){all(v.x), all(v.y), all(v.z)}; }
INLINE Four choose(Truths condition, Four if_so, Four if_not) {
    return (Four)((condition & (Truths)if_so) | (~condition & (Truths)if_not));
}
INLINE Four sizes(Four values) { return (Four)((Truths)values & INT32_MAX); }
INLINE Four roots(Four v) {
    return (Four){__builtin_sqrtf(v[0]), __builtin_sqrtf(v[1]), __builtin_sqrtf(v[2]), __builtin_sqrtf(v[3])};
}
INLINE Four dots(Fours a, Fours b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE Fours moved(Fours a, Four k, Fours b) { return (Fours){a.x + k * b.x, a.y + k * b.y, a.z + k * b.z}; }
INLINE Fours crossed(Fours a, Fours b) {
    return (Fours){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/* The angle of a direction in ticks, by Taylor's series for what is left of half of it. */
INLINE Four ticks_of(Four x, Four y, Four level) {
    Four t = sizes(y) / (level + sizes(x));
    const Truths is_wide = t > 0.41421356f;
    t = choose(is_wide, (t - 1) / (t + 1), t);
    const Four q = t * t,
               series =
                   1 -
                   q * (1.f / 3 -
                        q * (1.f / 5 - q * (1.f / 7 - q * (1.f / 9 - q * (1.f / 11 - q * (1.f / 14.9f))))));
    Four ticks = t * series * (float)(2 / TICK_RADIANS) + choose(is_wide, all(TURN / 4), all(0));
    ticks = choose(x < 0, TURN / 2 - ticks, ticks);
    return choose(y < 0, -ticks, ticks);
}

WIDE void t4_glance(Sight sights[N_GLANCED], const Fit *fit, const Laser *laser,
                    const uint32_t points[N_GLANCED], const float times[N_GLANCED]) {
    const Sensor *sensor = fit->sensor;
    const double start = nearest(times[N_GLANCED / 2]);
    const Pose pose = pose_on(sensor, span_near(sensor, start), start);
    /* All of it happens along the sensor's axes, and times count from the start. */
    const Fours velocity = all_of(along(&pose.axes, pose.velocity)),
                spin = all_of(along(&pose.axes, pose.spin));
    const Fours jolt = all_of(along(&pose.axes, vec(0, 0, 2 * PI * sensor->jolt))),
                lever = all_of(sensor->lever);
    const Fours axes[3] = {all_of(pose.axes.x), all_of(pose.axes.y), all_of(pose.axes.z)};
    const Four offset = all(off_grid(laser->lag - start, TURN)), aside = all(laser->start.y);
    Fours locals[N_FOURS], motions[N_FOURS];
    Four laters[N_FOURS] = {{0}}, steps[N_FOURS];
    for (int i = 0; i < N_FOURS; i++) {
        Fours arm = all_of(vec(0, 0, 0));
        for (int j = 0; j < 4; j++) {
            const Vec point = sights[4 * i + j].point = point_at(&fit->cloud, points[4 * i + j]),
                      gap = sub(point, pose.origin);
            arm.x[j] = (float)gap.x, arm.y[j] = (float)gap.y, arm.z[j] = (float)gap.z;
            laters[i][j] = times[4 * i + j] - (float)start;
        }
        locals[i] = (Fours){dots(arm, axes[0]), dots(arm, axes[1]), dots(arm, axes[2])};
        motions[i] = moved(velocity, all(1), crossed(spin, locals[i]));
    }
    for (int round = 0, is_close = 0; round < 4 && !is_close; round++) {
        Truths is_far = {0, 0, 0, 0};
        for (int i = 0; i < N_FOURS; i++) {
            const Fours local = moved(locals[i], -laters[i], motions[i]);
            const Four level = roots(local.x * local.x + local.y * local.y + 1e-12f), per_level = 1 / level;
            Four ahead = ticks_of(local.x, local.y, level) - aside * per_level * (float)(1 / TICK_RADIANS) +
                         offset - laters[i];
            ahead -= TURN * (ahead * (1.f / TURN) + 0x1.8p23f - 0x1.8p23f);
            const Four sweep =
                (motions[i].y * local.x - motions[i].x * local.y) * per_level + level * (float)TICK_RADIANS;
            laters[i] += steps[i] = ahead * level * (float)TICK_RADIANS / sweep;
            steps[i] = steps[i] * steps[i] * dots(motions[i], motions[i]) * per_level * per_level;
            is_far |= ~(steps[i] < 4e-6f);
        }
        is_close = !(is_far[0] | is_far[1] | is_far[2] | is_far[3]);
    }
    for (int i = 0; i < N_FOURS; i++) {
        const Fours local = moved(locals[i], -laters[i], motions[i]);
        const Four square = local.x * local.x + local.y * local.y + 1e-12f, level = roots(square),
                   per_level = 1 / level;
        const Four radius = level - 0.5f * aside * aside * per_level - (float)fit->beam_offset,
                   range = roots(radius * radius + local.z * local.z);
        const Four per_range = 1 / range, cos = radius * per_range, sin = local.z * per_range,
                   per_cos = range / radius;
        const Four sweep = (motions[i].y * local.x - motions[i].x * local.y) * per_level +
                           level * (float)TICK_RADIANS,
                   per_sweep = 1 / sweep;
        const Four rise = sin - (float)laser->start.z * cos * per_range;
        Fours jolted = crossed(jolt, moved(local, all(1), lever));
        const Four side = (jolted.y * local.x - jolted.x * local.y) * per_level;
        jolted = moved(jolted, -side * per_sweep, motions[i]);
        const Four outwards = (jolted.x * local.x + jolted.y * local.y) * per_level;
        const Four out = cos * outwards + sin * jolted.z, up = cos * jolted.z - sin * outwards;
        const Truths is_sure = (steps[i] < 4e-6f) & (sizes(laters[i]) < FARTHEST_TICKS) &
                               (sizes(sweep) > (float)(0.3 * TICK_RADIANS) * level) &
                               (radius > (float)MIN_RANGE);
        for (int j = 0; j < 4; j++) {
            Sight *sight = &sights[4 * i + j];
            sight->time = start + laters[i][j], sight->range = range[j] - laser->start.x,
            sight->radius = radius[j], sight->rise = rise[j];
            sight->per_range = per_range[j], sight->per_cos = per_cos[j], sight->sweep = sweep[j],
            sight->per_sweep = per_sweep[j];
            sight->jolted = vec(out[j], side[j], up[j]);
            sight->is_sure = is_sure[j] & 1;
        }
    }
}
