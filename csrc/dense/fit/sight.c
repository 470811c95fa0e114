#include "sight.h"

#define MAX_TRIES 7

WIDE void t4_see(Sight *sight, const Fit *fit, const Laser *laser, Vec point, double time) {
    const Sensor *sensor = fit->sensor;
    for (int round = 0;; round++) {
        const Pose pose = pose_on(sensor, span_near(sensor, time), time);
        const Vec arm = sub(point, pose.origin), local = along(&pose.axes, arm);
        double level = square_root(local.x * local.x + local.y * local.y + 1e-12), per_level = 1 / level;
        double aside = within(laser->start.y * per_level, 0.5), spin = level * TICK_RADIANS;
        Vec outwards = mix(local.x * per_level, pose.axes.x, local.y * per_level, pose.axes.y),
            side = cross(pose.axes.z, outwards);
        Vec motion = add(pose.velocity, cross(pose.spin, arm));
        double sweep = dot(motion, side) + spin;
        sight->is_sure = magnitude(sweep) > 0.3 * spin;
        sweep = sweep < 0 ? at_most(sweep, -spin / 16) : at_least(sweep, spin / 16);
        double ahead = (arc_tangent(local.y, local.x) - aside) * (1 / TICK_RADIANS) + laser->lag - time;
        ahead -= TURN * nearest(ahead * (1. / TURN));
        double ticks = within(ahead * spin / sweep, at_least(2 * magnitude(ahead), 100));
        time = within(time + ticks, 4 * TURN);
        int is_close = magnitude(ticks) < 70 && ticks * ticks * dot(motion, motion) < 4e-7 * level * level;
        if (!is_close && round < MAX_TRIES) continue;

        sight->radius = at_least(level * (1 - 0.5 * aside * aside) - fit->beam_offset, 1e-6);
        sight->range = square_root(sight->radius * sight->radius + local.z * local.z);
        sight->per_range = 1 / sight->range;
        double cos = sight->radius * sight->per_range, sin = local.z * sight->per_range;
        sight->ray =
            (Axes){mix(cos, outwards, sin, pose.axes.z), side, mix(cos, pose.axes.z, -sin, outwards)};
        sight->carried = along(&sight->ray, motion);
        sight->time = time;
        sight->range -= ticks * sight->carried.x + laser->start.x;
        sight->rise = sin - (ticks * sight->carried.z + laser->start.z) * cos * sight->per_range;
        sight->point = point;
        sight->arm = arm;
        sight->per_cos = 1 / cos;
        sight->sweep = sweep, sight->per_sweep = 1 / sweep;
        if (sensor->jolt != 0)
            sight->jolted = as_misses(sight, scale(2 * PI * sensor->jolt,
                                                   sideways(add(arm, from_axes(&pose.axes, sensor->lever)))));
        sight->is_sure &= is_close && sight->range > MIN_RANGE;
        return;
    }
}
