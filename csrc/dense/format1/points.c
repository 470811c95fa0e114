/* Reading a section's model and the step to each of its points. */
#include "coding.h"
#include "rays.h"

#define BATCH_POINTS 256 /* entropy coding and prediction alternate, each in a short loop */

/* A point's move is the number of its stride, if it FOLLOWS by one of those; else this plus its type. */
#define OTHER_MOVES N_STRIDES
#define MOVE_BITS 4

/* Activities are in sixteenths of a bit. Each step of this many selects the next context. */
enum { RANGE_ACTIVITY_STEP = 8, MISS_ACTIVITY_STEP = 12, STRAY_ACTIVITY_STEP = 48 };
enum { ROUGH_RANGE_ACTIVITY = 72 }; /* above this a point's mood is ROUGH */

/* A leap is a change in range of over a sixteenth (1) or over half (2). It makes the misses larger, so after
 * the levels for calm points each leap has two: one for a low activity of misses and one for a high. */
enum { N_CALM_LEVELS = 12, LARGE_LEAP = 2, HIGH_MISS_ACTIVITY = 32 };

/* Maps the fraction of a jolt that is due, from -0.5 to 0.5, to the five jolt contexts. */
#define JOLT_CONTEXT_SCALE 4.9
#define JOLT_CONTEXT_MIDDLE 2.5

/* The widths of the fields that are stored as plain bits. */
enum { N_LASERS_BITS = 8, N_KNOTS_BITS = 5, KNOT_SPACING_BITS = 4, FLOOR_BITS = 6, RESTART_BITS = 16 };

enum {
    N_HOP_CONTEXTS = 8,
    N_MOVE_CONTEXTS = OTHER_MOVES + N_STEP_TYPES,
    N_JOLT_CONTEXTS = 5,
    N_RANGE_CONTEXTS = 18,
    N_MISS_CONTEXTS = 16,
    N_STRAY_CONTEXTS = 8,

    HOP_CONTEXTS = 0,
    MOVE_CONTEXTS = HOP_CONTEXTS + N_HOP_CONTEXTS,
    RARE_CONTEXT = MOVE_CONTEXTS + N_MOVE_CONTEXTS,
    JOLT_CONTEXTS = RARE_CONTEXT + 1,
    RANGE_CONTEXTS = JOLT_CONTEXTS + N_JOLT_CONTEXTS,
    MISS_CONTEXTS = RANGE_CONTEXTS + N_RANGE_CONTEXTS,
    STRAY_CONTEXTS = MISS_CONTEXTS + 3 * N_MISS_CONTEXTS,
};

typedef struct {
    uint32_t last_hop, last_moves, range, stray[3];
    Activity range_activity, miss_activity[3], stray_activity[3];
} History;

/* The likeliest number of jolts within a step, and a context that says how close to rounding it was. */
typedef struct {
    uint32_t count, context;
} Due;

typedef struct {
    Due dues[N_STRIDES];
    uint32_t laser;
    uint8_t move_after[1 << 3 * MOVE_BITS]; /* what followed these three moves when they last occurred */
    History histories[MAX_LASERS];
} Past;

static void read_float(Coder *coder, double *value) { *value = float_of(read_bits(coder, 32)); }

static void read_vec(Coder *coder, Vec *value) {
    read_float(coder, &value->x);
    read_float(coder, &value->y);
    read_float(coder, &value->z);
}

/* Returns 0 if it is malformed. */
static int read_model(Coder *coder, Model *model) {
    if (!(model->n_knots = read_bits(coder, N_KNOTS_BITS))) return 1;
    if (model->n_knots < 2 || model->n_knots > MAX_KNOTS) return 0;
    model->knot_bits = read_bits(coder, KNOT_SPACING_BITS);
    for (Knot *knot = model->knots; knot < model->knots + model->n_knots; knot++) {
        read_vec(coder, &knot->origin);
        read_float(coder, &knot->w);
        read_vec(coder, &knot->axis);
    }
    double *numbers[] = {&model->range_unit, &model->jolt_radians, &model->jolts_per_tick, &model->lever.x,
                         &model->lever.y,    &model->near_noise,   &model->far_noise};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) read_float(coder, numbers[i]);
    for (int axis = 0; axis < 3; axis++) model->floor_bits[axis] = read_bits(coder, FLOOR_BITS);
    for (int i = 0; i < N_STRIDES; i++) model->strides[i] = read_signed(coder, 0, RARE_CONTEXT, NULL);
    return 1;
}

INLINE uint32_t read_laser(Coder *coder, Past *past, uint32_t n_lasers) {
    uint32_t *last_hop = &past->histories[past->laser].last_hop;
    uint32_t hop = read_number(coder, 3, HOP_CONTEXTS + capped(*last_hop, N_HOP_CONTEXTS), NULL);
    *last_hop = capped(hop, n_lasers);
    uint32_t laser = past->laser + *last_hop;
    return past->laser = laser - (laser < n_lasers ? 0 : n_lasers);
}

INLINE uint32_t read_move(Coder *coder, const Model *model, Past *past, History *history, Step *step) {
    uint8_t *expected = &past->move_after[history->last_moves];
    uint32_t move = capped(read_number(coder, 1, MOVE_CONTEXTS + *expected, NULL), N_MOVE_CONTEXTS);
    *expected = (uint8_t)move;
    history->last_moves = (history->last_moves << MOVE_BITS | move) % sizeof past->move_after;
    step->type = (uint8_t)(move < OTHER_MOVES ? FOLLOWS : move - OTHER_MOVES);
    if (move < N_STRIDES) step->ticks = (int32_t)model->strides[move];
    else if (step->type == FOLLOWS) step->ticks = (int32_t)read_signed(coder, 0, RARE_CONTEXT, NULL);
    return move;
}

INLINE Due jolts_due(const Model *model, int32_t ticks) {
    double due = within(model->jolts_per_tick * ticks, 0x1p30), whole = nearest(due);
    return (Due){(uint32_t)(int32_t)whole,
                 JOLT_CONTEXTS + (unsigned)(int)(JOLT_CONTEXT_SCALE * (due - whole) + JOLT_CONTEXT_MIDDLE)};
}

INLINE void read_jolts(Coder *coder, Due due, Step *step) {
    step->jolts = (int32_t)(due.count + read_signed(coder, 2, due.context, NULL));
}

/* Reads the range and the misses of a point that FOLLOWS or RESTARTS, and returns its mood. */
INLINE unsigned read_on_ray(Coder *coder, History *history, Step *step) {
    unsigned leap = LARGE_LEAP;
    if (RARELY(step->type == RESTARTS)) {
        step->ticks = (int32_t)read_bits(coder, RESTART_BITS);
        step->azimuth = (uint16_t)read_bits(coder, RESTART_BITS);
        step->elevation = (uint16_t)read_bits(coder, RESTART_BITS);
        history->range = read_number(coder, 0, RARE_CONTEXT, NULL);
        step->range = (int32_t)history->range;
    } else {
        unsigned context =
            RANGE_CONTEXTS + capped(history->range_activity / RANGE_ACTIVITY_STEP, N_RANGE_CONTEXTS);
        uint32_t size = read_number(coder, 0, context, &history->range_activity);
        step->range = (int32_t)unfold(size);
        history->range += unfold(size);
        leap = (unsigned)((size > history->range / 8) + (size > history->range));
    }
#pragma GCC unroll 3
    for (unsigned rank = 0; rank < 3; rank++) {
        Activity *activity = &history->miss_activity[rank];
        unsigned level = leap ? N_CALM_LEVELS + 2 * (leap - 1) + (*activity >= HIGH_MISS_ACTIVITY)
                              : capped(*activity / MISS_ACTIVITY_STEP, N_CALM_LEVELS);
        unsigned context = MISS_CONTEXTS + rank * (unsigned)N_MISS_CONTEXTS + level;
        step->misses[rank] = read_number(coder, 1 + rank, context, activity);
        if (RARELY(step->misses[rank] >= OFF_GRID)) step->bits[rank] = read_bits(coder, 32);
    }
    return leap ? EDGE : history->range_activity > ROUGH_RANGE_ACTIVITY ? ROUGH : SMOOTH;
}

INLINE void read_stray(Coder *coder, History *history, Step *step) {
#pragma GCC unroll 3
    for (unsigned axis = 0; axis < 3; axis++) {
        Activity *activity = &history->stray_activity[axis];
        unsigned context = STRAY_CONTEXTS + axis * N_STRAY_CONTEXTS +
                           capped(*activity / STRAY_ACTIVITY_STEP, N_STRAY_CONTEXTS);
        history->stray[axis] += read_signed(coder, 1 + axis, context, activity);
        step->bits[axis] = ordered(history->stray[axis]);
    }
}

/* Returns 0 if a step is impossible. */
INLINE int read_steps(Coder *shared_coder, const Section *section, const Model *model, Past *past,
                      size_t begin, size_t end, Step *step) {
    Coder coder = *shared_coder; /* a copy can stay in registers */
    const int has_jolts = model->jolt_radians != 0;
    for (size_t point = begin; point < end; point++, step++) {
        uint32_t laser = section->n_lasers > 1 ? read_laser(&coder, past, section->n_lasers) : 0;
        History *history = &past->histories[laser];
        unsigned mood = EDGE;
        uint32_t move = read_move(&coder, model, past, history, step);
        if (step->type == FOLLOWS && has_jolts)
            read_jolts(&coder, move < N_STRIDES ? past->dues[move] : jolts_due(model, step->ticks), step);
        if (step->type == REPEATS) {
            if (!point) return 0;
            mood = REPEATED;
        } else if (step->type == STRAYS) {
            /* Beside a model, strays mostly stand for missing returns, which all lasers write alike. */
            read_stray(&coder, model->n_knots ? past->histories : history, step);
        } else {
            if (!model->n_knots) return 0;
            mood = read_on_ray(&coder, history, step);
        }
        step->laser = section->lasers[point] = (uint8_t)laser;
        section->moods[point] = (uint8_t)mood;
    }
    *shared_coder = coder;
    return 1;
}

int t4_decode_points(Coder *coder, Section *section) {
    Model *model = &(Model){0};
    section->n_lasers = 1 + read_bits(coder, N_LASERS_BITS);
    if (!read_model(coder, model)) return 0;
    Predictor predictor;
    t4_start_predicting(&predictor, model);
    Past past = {.laser = 0};
    for (int i = 0; i < N_STRIDES; i++) past.dues[i] = jolts_due(model, (int32_t)model->strides[i]);
    Step batch[BATCH_POINTS] = {{0}};
    for (size_t begin = 0, end; begin < section->n_points; begin = end) {
        end = section->n_points - begin < BATCH_POINTS ? section->n_points : begin + BATCH_POINTS;
        if (!read_steps(coder, section, model, &past, begin, end, batch)) return 0;
        t4_place_points(&predictor, section, begin, end, batch);
    }
    return 1;
}
