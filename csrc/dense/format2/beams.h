/* From a sensor to the places of its points. What the lasers of a firing share is worked out once. */
#pragma once

#include "sensor.h"

/* Plain C that is compiled a second time for AVX2. Without FMA, both give the same bits. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define WIDE __attribute__((target_clones("default", "avx2")))
#else
#define WIDE
#endif

/* Four doubles at once. They may lie anywhere that one may. */
typedef double Quad __attribute__((vector_size(32), aligned(8), may_alias));

/* The sensor's spinning head at one firing. It fills two cache lines, and each vector can be read as a Quad.
 */
typedef struct {
    Vec origin, x, y, z, velocity;
    double padding;
} Head;

/* A laser's beam, along the axes of the head. */
typedef struct {
    Vec start, per_unit;
} Beam;

typedef struct {
    Head heads[MAX_FIRINGS];
    float centres[2][MAX_FIRINGS]; /* x and y, about which a jolt turns */
    /* 1 if the firing before has other jolts, plus 2 if the one after has, plus 4 times its style. */
    uint32_t traits[MAX_FIRINGS + 1];
    Beam beams[MAX_LASERS];
} Beams;

/* Where the track has the sensor at one time, before it spins or jolts. */
typedef struct {
    Vec origin, velocity, spin;
    Axes axes;
} Pose;

void t4_lay_beams(Beams *beams, const Sensor *sensor);

INLINE Axes axes_of(double w, Vec v) {
    double x = v.x, y = v.y, z = v.z, k = 2 / (w * w + dot(v, v));
    return (Axes){{1 - k * (y * y + z * z), k * (x * y + w * z), k * (x * z - w * y)},
                  {k * (x * y - w * z), 1 - k * (x * x + z * z), k * (y * z + w * x)},
                  {k * (x * z + w * y), k * (y * z - w * x), 1 - k * (x * x + y * y)}};
}

/* By the line from knot `span` to the next, whatever the time. */
INLINE Pose pose_on(const Sensor *sensor, uint32_t span, double time) {
    const Knot *from = &sensor->knots[span], *to = from + 1;
    double per_time = 1 / (to->time - from->time), since = time - from->time, until = time - to->time;
    Vec slope = scale(per_time, sub(to->origin, from->origin)),
        rate = scale(per_time, sub(to->turn, from->turn));
    Vec turn = add_scaled(from->turn, since, rate);
    double w = sensor->mounting[0];
    Vec v = vec(sensor->mounting[1], sensor->mounting[2], sensor->mounting[3]);
    return (Pose){
        add_scaled(add_scaled(from->origin, since, slope), 0.5 * since * until, sensor->acceleration),
        add_scaled(slope, 0.5 * (since + until), sensor->acceleration),
        scale(2 / (1 + dot(turn, turn)), add(rate, cross(turn, rate))),
        axes_of(w - dot(turn, v), add(add_scaled(v, w, turn), cross(turn, v)))};
}

/* Taylor's series for a quarter of the angle, which is then doubled twice. */
INLINE Angle angle_of_turns(double turns) {
    double r = (turns - nearest(turns)) * (PI / 2), q = r * r, c = 1, s = 1;
#pragma GCC unroll 6
    for (int k = 12; k > 0; k -= 2) {
        c = 1 - c * (q * (1.0 / (k * (k - 1))));
        s = 1 - s * (q * (1.0 / (k * (k + 1))));
    }
    s *= r;
    double half_cos = 1 - 2 * s * s, half_sin = 2 * s * c;
    return (Angle){1 - 2 * half_sin * half_sin, 2 * half_sin * half_cos};
}

/* The directions in which a point moves when its range, its azimuth and its elevation grow. */
INLINE Axes ray_axes(Angle azimuth, Angle elevation) {
    return (Axes){{elevation.cos * azimuth.cos, elevation.cos * azimuth.sin, elevation.sin},
                  {-azimuth.sin, azimuth.cos, 0},
                  {-elevation.sin * azimuth.cos, -elevation.sin * azimuth.sin, elevation.cos}};
}

INLINE Vec from_axes(const Axes *axes, Vec v) {
    return add_scaled(mix(v.x, axes->x, v.y, axes->y), v.z, axes->z);
}
