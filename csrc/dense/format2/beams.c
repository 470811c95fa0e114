#include "beams.h"

static Vec about_z(Angle angle, Vec v) {
    return vec(angle.cos * v.x - angle.sin * v.y, angle.sin * v.x + angle.cos * v.y, v.z);
}

INLINE void lay_head(Beams *beams, const Sensor *sensor, uint32_t span, uint32_t number) {
    const Firing *firing = &sensor->firings[number];
    const double time = firing->time + firing->fine_time * sensor->time_step, jolt = 2 * PI * sensor->jolt;
    Pose pose = pose_on(sensor, span, time);
    if (jolt != 0) {
        /* The track turns as fast as the jolts do on average. Between jolts that is taken back. */
        const double radians = (firing->jolts - sensor->jolts_per_time * time) * jolt;
        const Angle ahead = {1 - 0.5 * radians * radians, radians};
        const Vec lever = from_axes(&pose.axes, sensor->lever), centre = sub(pose.origin, lever);
        beams->centres[0][number] = (float)centre.x, beams->centres[1][number] = (float)centre.y;
        pose.origin = add(centre, about_z(ahead, lever));
        pose.axes =
            (Axes){about_z(ahead, pose.axes.x), about_z(ahead, pose.axes.y), about_z(ahead, pose.axes.z)};
        pose.velocity = add_scaled(pose.velocity, sensor->jolts_per_time * jolt, vec(lever.y, -lever.x, 0));
    }
    const Angle azimuth =
        angle_of_turns(firing->ticks * sensor->tick + firing->fine_azimuth * sensor->angle_step);
    beams->heads[number] = (Head){pose.origin,
                                  mix(azimuth.cos, pose.axes.x, azimuth.sin, pose.axes.y),
                                  mix(azimuth.cos, pose.axes.y, -azimuth.sin, pose.axes.x),
                                  pose.axes.z,
                                  pose.velocity,
                                  0};
}

WIDE void t4_lay_beams(Beams *restrict beams, const Sensor *restrict sensor) {
    for (uint32_t i = 0; i < sensor->n_lasers; i++) {
        const Laser *laser = &sensor->lasers[i];
        Axes ray = ray_axes(angle_of_turns(laser->azimuth), angle_of_turns(laser->elevation));
        beams->beams[i] = (Beam){from_axes(&ray, laser->start), scale(sensor->range_unit, ray.x)};
    }
    for (uint32_t i = 0, span = 0; i < sensor->n_firings; i++) {
        const Firing *firing = &sensor->firings[i];
        while (span + 2 < sensor->n_knots && firing->time >= sensor->knots[span + 1].time) span++;
        lay_head(beams, sensor, span, i);
        beams->traits[i] = 4 * ((uint32_t)firing->style % 4) + (i > 0 && firing[-1].jolts != firing->jolts) +
                           2u * (i + 1 < sensor->n_firings && firing[1].jolts != firing->jolts);
    }
    beams->traits[sensor->n_firings] = 0;
}
