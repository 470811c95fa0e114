#include "beams.h"

#define N_AT_ONCE 32

static Vec about_z(Angle angle, Vec v) {
    return vec(angle.cos * v.x - angle.sin * v.y, angle.sin * v.x + angle.cos * v.y, v.z);
}

INLINE void lay_head(Beams *beams, const Sensor *sensor, uint32_t span, uint32_t number, Angle azimuth) {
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
    beams->heads[number] = (Head){pose.origin,
                                  mix(azimuth.cos, pose.axes.x, azimuth.sin, pose.axes.y),
                                  mix(azimuth.cos, pose.axes.y, -azimuth.sin, pose.axes.x),
                                  pose.axes.z,
                                  pose.velocity,
                                  0};
}

/* The series is a long chain, so that many at once take hardly longer than one. */
INLINE void find_azimuths(const Sensor *sensor, uint32_t first, double *restrict cosines,
                          double *restrict sines) {
    double turns[N_AT_ONCE] = {0};
    for (uint32_t i = 0; i < N_AT_ONCE && first + i < sensor->n_firings; i++)
        turns[i] = sensor->firings[first + i].ticks * sensor->tick +
                   sensor->firings[first + i].fine_azimuth * sensor->angle_step;
    for (uint32_t i = 0; i < N_AT_ONCE; i++) {
        const Angle azimuth = angle_of_turns(turns[i]);
        cosines[i] = azimuth.cos, sines[i] = azimuth.sin;
    }
}

WIDE void t4_lay_beams(Beams *restrict beams, const Sensor *restrict sensor) {
    for (uint32_t i = 0; i < sensor->n_lasers; i++) {
        const Laser *laser = &sensor->lasers[i];
        Axes ray = ray_axes(angle_of_turns(laser->azimuth), angle_of_turns(laser->elevation));
        beams->beams[i] = (Beam){from_axes(&ray, laser->start), scale(sensor->range_unit, ray.x)};
    }
    double cosines[N_AT_ONCE], sines[N_AT_ONCE];
    for (uint32_t i = 0, span = 0; i < sensor->n_firings; i++) {
        const Firing *firing = &sensor->firings[i];
        if (i % N_AT_ONCE == 0) find_azimuths(sensor, i, cosines, sines);
        while (span + 2 < sensor->n_knots && firing->time >= sensor->knots[span + 1].time) span++;
        lay_head(beams, sensor, span, i, (Angle){cosines[i % N_AT_ONCE], sines[i % N_AT_ONCE]});
        beams->traits[i] = 4 * ((uint32_t)firing->style % 4) + (i > 0 && firing[-1].jolts != firing->jolts) +
                           2u * (i + 1 < sensor->n_firings && firing[1].jolts != firing->jolts);
    }
    beams->traits[sensor->n_firings] = 0;
}
