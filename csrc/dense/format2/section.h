/* A section is a run of points that share one way of prediction: those of one spinning sensor, or FREE
 * points.
 *
 * A spinning sensor's points are coded laser after laser, whatever their order in the file. The points are
 * then cut into up to N_LANES equal runs, and each ROUND codes the next point of every lane, so that SIMD can
 * do them at once.
 */
#pragma once

#include "../../t4core.h"
#include "beams.h"
#include "tables.h"

#define N_LANES 64
#define MAX_SECTION_POINTS (1u << 19)
#define MAX_ROUNDS (MAX_SECTION_POINTS / N_LANES)
#define MAX_BACK 255
#define MAX_PALETTE 4096
#define MAX_RECORDS_PER_ROUND 21

typedef enum {
    FOLLOWS = 0, /* the last point of its lane. Adding 1 or 2 gives it a jolt more or less than its firing */
    RETURNS = 3, /* to the surface that its lane last left */
    IS_HOME,     /* at range 0, as a missing return may be stored */
    COPIES,      /* the coordinates of the last point in the file that IS_HOME */
    REPEATS,     /* the coordinates of the last point of its lane */
    STRAYS,      /* from the model */
} Kind;

/* What the coordinates suggest about the other columns. */
typedef enum { SMOOTH, ROUGH, EDGE, REPEATED, N_MOODS } Mood;

/* What the encoder has settled for one point. */
typedef struct {
    uint32_t firing; /* for a free point: how many points back the one that predicts it is */
    int32_t units, nudge;
    uint32_t kind; /* never RETURNS or REPEATS, which the kernel tells for itself */
} Shot;

typedef enum {
    OF_LASER,  /* one value for each laser */
    OF_LAST,   /* predicted by the points before it */
    OF_SLOPE,  /* the same, going on as they did */
    OF_FIRING, /* predicted by a whole number for its firing plus one for its laser */
} Method;

typedef struct {
    uint32_t method;
    uint32_t floor; /* see place_of() */
    uint32_t n_palette, palette[MAX_PALETTE];
    double palette_step;
    uint32_t of_laser[MAX_LASERS], of_firing[MAX_FIRINGS];
} Column;

typedef enum { BY_LASER, BY_FIRING, BY_ECHO, N_ORDERS } Order;

/* What free points remember of the last 256 rounds. */
enum { WAY, TURNING = 3, DISTANCE = 6, MISSES, N_MEMORIES = MISSES + 3 };

typedef struct {
    Beams beams; /* first, so that its heads start on a cache line */
    size_t n_points, n_columns, n_lanes, n_rounds;
    uint8_t *rows; /* in the order of coding */
    uint32_t is_free, has_copies, floors[3];
    Vec noise;      /* of a spinning sensor: the errors that its drifts mostly ignore, per metre */
    Vec centre;     /* from where free points are seen */
    double agility; /* how readily they take up a new way of turning, from 0 to 1 */
    Sensor sensor;  /* of free points, only one laser that has them all */
    Column column;  /* the one being coded */
    Tables tables;
    float memories[N_MEMORIES][(MAX_BACK + 1) * N_LANES];
    uint32_t list[2 * MAX_FIRINGS + 1];
    /* These go round by round. A link is a point's firing, or how far back a free point looked. */
    uint32_t *links, *moods; /* a mood has four times the point's Kind added */
    /* Only when writing: */
    const Shot *shots;
    uint32_t *records; /* see stream.h */
} Section;

/* The loops over all points, for one instruction set. Each codes one stream. */
typedef struct {
    void (*code_points)(Bits *bits, Section *section);
    void (*code_column)(Bits *bits, Section *section, size_t column);
} Kernel;

extern const Kernel t4_dense_portable, t4_dense_avx2, t4_dense_avx512, t4_dense_neon;

INLINE uint8_t *cell_of(const Section *section, size_t point, size_t column) {
    return section->rows + 4 * (point * section->n_columns + column);
}

INLINE void set_size(Section *section, size_t n_points, size_t n_lanes) {
    section->n_points = n_points, section->n_lanes = n_lanes;
    section->n_rounds = (n_points + n_lanes - 1) / n_lanes;
}

/* Where a point is in the arrays that go round by round. */
INLINE size_t lane_place(const Section *section, uint32_t point) {
    return point % (uint32_t)section->n_rounds * N_LANES + point / (uint32_t)section->n_rounds;
}

/* The usual width is spelt out, so that it takes no call. */
INLINE void copy_row(uint8_t *to, const uint8_t *from, size_t row_bytes) {
    if (row_bytes == 20) memcpy(to, from, 20);
    else memcpy(to, from, row_bytes);
}
