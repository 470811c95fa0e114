/* What the encoder knows while it fits a spinning sensor to a run of points. None of this is part of the
 * format.
 *
 * The fit has two halves. At first a point's time is its azimuth, in ticks, and all evidence comes from PAIRS
 * of points of one laser: their elevations are equal, and their ranges and azimuths differ by whole units.
 * Once that shows which points were fired together, each point is compared with the place that the format
 * predicts.
 */
#pragma once

#include "../format2/section.h"

#define NO_POINT UINT32_MAX
#define NO_LASER UINT16_MAX
#define NO_LINK INT16_MIN
#define MAX_STRIDE 1000 /* ticks from firing to firing */
#define RING_COLUMN 4
#define MIN_RANGE 0.05
#define TICKS_PER_SECOND (10.0 * TURN) /* if the sensor spins at the usual rate, which only priors assume */

/* How the points of one laser are found among the others. */
typedef enum {
    RING_BY_RING,
    BY_RING_COLUMN, /* this and the rest are in firing order */
    BY_ELEVATION,   /* as seen from the origin of the coordinates */
    BY_NEARNESS,
} Layout;

typedef struct {
    const uint8_t *rows;
    size_t n_points, n_columns;
    Layout layout;
} Cloud;

/* What is known of one point of the cloud. */
typedef struct {
    float time;
    uint32_t firing; /* or NO_POINT */
    uint16_t laser;
    uint8_t is_timed;
    uint8_t blur;  /* of the time, in ticks */
    int16_t ticks; /* since the last timed point of its laser, or NO_LINK */
    int16_t jolts; /* since the laser's first point, as is the next */
    int32_t all_ticks;
    int32_t nudge; /* as the links have it */
} Spot;

/* A SINGLE is one point, which is compared with the elevation and the range grid of its laser. */
typedef enum { APART, ADJACENT, SINGLE, N_PAIR_KINDS } PairKind;

typedef struct {
    uint32_t first, second;
    double times[2];
    uint16_t laser;
    uint8_t kind;
} Pair;

#define MAX_PAIRS 3072
#define MAX_BASIS 16
#define N_SHARED 4 /* unknowns that belong to neither a knot nor a laser */
#define MAX_UNKNOWNS (6 * MAX_BASIS + N_SHARED)
enum { ELEVATION, AZIMUTH, LAG, START, N_OWN = START + 3 }; /* the unknowns of a laser */

/* One linear equation for each of a ray's axes, in the unknowns of two knots, the shared ones and a laser's.
 */
enum { SHARED_FACTORS = 12, OWN_FACTORS = 16, MISS_FACTOR = OWN_FACTORS + N_OWN, N_FACTORS = 24 };
typedef struct {
    double factors[3][N_FACTORS], weights[3];
} Equations;

/* Normal equations. The track moves at a few of its knots, the basis, and in straight lines between them. */
typedef struct {
    uint32_t n_basis, basis[MAX_BASIS], n_lasers;
    double matrix[MAX_UNKNOWNS + 1][MAX_UNKNOWNS], changes[MAX_UNKNOWNS];
    struct {
        double coupling[N_OWN][MAX_UNKNOWNS], own[N_OWN][8]; /* own[i][N_OWN] is the right-hand side */
    } lasers[MAX_LASERS];
} Normals;

/* What the points of one firing say about its pose: a shift and a small turn. */
typedef struct {
    double matrix[6][8]; /* matrix[i][6] is the right-hand side */
    double n_shares;     /* how many points each one that was looked at stands for */
} Evidence;

typedef struct {
    int32_t count, n_nudged, sum, size;
} NudgeSums;

#define MAX_BUCKETS 32768

typedef struct {
    Cloud cloud;
    Sensor *sensor;
    Beams *beams;
    Spot *spots;
    uint32_t *by_laser, *by_firing; /* the points, sorted */
    uint32_t laser_starts[MAX_LASERS + 1], firing_starts[MAX_FIRINGS + 2];

    double beam_offset; /* from the axis outwards, for all lasers, until each gets its own start */
    int has_range_unit, has_range_offsets, has_nudges;
    Vec noise[N_PAIR_KINDS];   /* the usual miss of a pair along a ray's axes, per metre of its reach */
    Vec miss_noise, per_noise; /* the same for a point against its firing, and its reciprocal */
    Vec axis_noise;            /* what is left for x, y and z once a drift has followed the misses */
    double per_unit;           /* of range */
    double stride;             /* roughly the ticks from one point of a laser to the next */
    Axes rays[MAX_LASERS];     /* along the axes of the head */

    size_t n_pairs;
    Pair pairs[MAX_PAIRS];
    Normals normals;
    union {
        struct {
            Equations equations;
            double reach;
            uint32_t span;
        } seen[MAX_PAIRS];
        struct {
            uint32_t counts[MAX_LASERS][MAX_LASERS];
            float gaps[MAX_LASERS][MAX_LASERS];
        } successions;
        struct {
            struct Bucket {
                float time; /* of the firing in it */
                int32_t is_taken, ticks, firing;
            } buckets[MAX_BUCKETS];
            double times[MAX_FIRINGS];
            int32_t clock[MAX_FIRINGS];
        } firings;
        struct {
            Evidence evidence[MAX_FIRINGS];
            double poses[MAX_FIRINGS][6], pulls[MAX_FIRINGS][6], fine[MAX_FIRINGS][2][8];
            double band[6 * MAX_KNOTS][13], values[6 * MAX_KNOTS];
            size_t hop;
            uint32_t bundle;
        } track;
        NudgeSums nudges[MAX_FIRINGS];
    } scratch;
} Fit;

INLINE uint32_t bits_at(const Cloud *cloud, size_t point, size_t column) {
    return load32(cloud->rows + 4 * (point * cloud->n_columns + column));
}

INLINE Vec point_at(const Cloud *cloud, size_t point) {
    return vec(float_of(bits_at(cloud, point, 0)), float_of(bits_at(cloud, point, 1)),
               float_of(bits_at(cloud, point, 2)));
}

INLINE Cloud part_of(const Cloud *cloud, size_t begin, size_t end) {
    return (Cloud){cloud->rows + 4 * cloud->n_columns * begin, end - begin, cloud->n_columns, cloud->layout};
}

/* Tells a real return from a placeholder. */
INLINE int is_usable(Vec point) { return dot(point, point) > 0 && dot(point, point) < 1e10; }

INLINE double square_root(double x) { return __builtin_sqrt(x); }
INLINE double length(Vec v) { return square_root(dot(v, v)); }
INLINE Vec direction(Vec v) { return scale(1 / length(v), v); }
INLINE double part(Vec v, int axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }
INLINE Vec axis_of(const Axes *axes, int axis) { return axis == 0 ? axes->x : axis == 1 ? axes->y : axes->z; }
INLINE Vec along(const Axes *axes, Vec v) { return vec(dot(v, axes->x), dot(v, axes->y), dot(v, axes->z)); }
INLINE Vec sideways(Vec v) { return vec(-v.y, v.x, 0); } /* how a turn about z moves it */
INLINE double off_grid(double x, double unit) { return x - unit * nearest(x / unit); }
INLINE double as_float(double x) { return (float)within(x, FLT_MAX); }

INLINE Vec mean_velocity(const Sensor *sensor) {
    const Knot *first = sensor->knots, *last = first + sensor->n_knots - 1;
    return scale(1 / (last->time - first->time), sub(last->origin, first->origin));
}

INLINE double metres_a_second(const Sensor *sensor) {
    return length(mean_velocity(sensor)) * TICKS_PER_SECOND;
}

/* Straight between the powers of two, which is close enough to count bits and to average scales. */
INLINE double rough_log2(double x) {
    return bits_of_float((float)at_least(at_most(x, 1e30), 1e-30)) * 0x1p-23 - 127;
}
INLINE double rough_exp2(double x) { return float_of((uint32_t)((within(x, 100) + 127) * 0x1p23)); }

/* Estimates the deviation of normal noise from the geometric mean of its sizes, which outliers hardly move.
 */
typedef struct {
    Vec logs;
    double count;
} NoiseMeter;

INLINE void meter_miss(NoiseMeter *meter, Vec miss, double least) {
    meter->logs =
        add(meter->logs, vec(rough_log2(magnitude(miss.x) + least), rough_log2(magnitude(miss.y) + least),
                             rough_log2(magnitude(miss.z) + least)));
    meter->count++;
}

INLINE Vec metered_noise(const NoiseMeter *meter) {
    Vec mean = scale(1 / at_least(meter->count, 1), meter->logs);
    return scale(1.7, vec(rough_exp2(mean.x), rough_exp2(mean.y), rough_exp2(mean.z)));
}

/* Cauchy's weight, under which an outlier counts for next to nothing. */
INLINE double weight_of(double miss, double noise) { return 1 / (noise * noise + miss * miss * (1. / 6)); }

/* The `i`th of `count` places below `size`. Evenly spaced ones could all fall on one laser. */
INLINE size_t sample_place(size_t i, size_t count, size_t size) {
    return (size_t)(((uint64_t)i * 256 + ((uint32_t)i * 2654435761u >> 24)) * size / (256 * count));
}

/* The value with the least sum of distances to the others, on a circle of length `period` unless that is 0.
 */
static inline double medoid(const double *values, size_t count, double period) {
    double least = DBL_MAX, best = 0, per_period = period == 0 ? 0 : 1 / period;
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        for (size_t j = 0; j < count; j++)
            sum += magnitude(values[i] - values[j] - period * nearest((values[i] - values[j]) * per_period));
        if (sum < least) least = sum, best = values[i];
    }
    return best;
}

/* Boyer and Moore's vote, which ends with the value that most have, if there is one. */
INLINE void vote(int32_t *leader, int32_t *lead, int32_t value) {
    if (!*lead) *leader = value;
    *lead += value == *leader ? 1 : -1;
}
