/* Coding a section's model and the step to each of its points. */
#include "coding.h"
#include "rays.h"

#define BATCH_POINTS 256 /* steps and rays take turns, which keeps both loops short */

/* A point's move is the number of its stride, if it FOLLOWS by one of those; else this plus its kind. */
#define OTHER_MOVES N_STRIDES
#define MOVE_BITS 4

enum {
    N_HOP_CONTEXTS = 8,
    N_MOVE_CONTEXTS = OTHER_MOVES + N_KINDS,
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

/* The jolts that are likeliest in some ticks, and the context that tells how sure that is. */
typedef struct {
    uint32_t count, context;
} Due;

typedef struct {
    Due dues[N_STRIDES];
    uint32_t laser;
    uint8_t move_after[1 << 3 * MOVE_BITS]; /* what followed these three moves when they last occurred */
    History histories[MAX_LASERS];
} Past;

static void code_float(Coder *coder, int decoding, double *value) {
    *value = float_of(code_bits(coder, decoding, bits_of_float((float)*value), 32));
}

static void code_vec(Coder *coder, int decoding, Vec *value) {
    code_float(coder, decoding, &value->x);
    code_float(coder, decoding, &value->y);
    code_float(coder, decoding, &value->z);
}

/* This also rounds the encoder's model to what the decoder will see. Returns 0 if it is malformed. */
static int code_model(Coder *coder, int decoding, Model *model) {
    if (!(model->n_knots = code_bits(coder, decoding, model->n_knots, 5))) return 1;
    if (model->n_knots < 2 || model->n_knots > MAX_KNOTS) return 0;
    model->knot_bits = code_bits(coder, decoding, model->knot_bits, 4);
    for (Knot *knot = model->knots; knot < model->knots + model->n_knots; knot++) {
        code_vec(coder, decoding, &knot->origin);
        code_float(coder, decoding, &knot->w);
        code_vec(coder, decoding, &knot->axis);
    }
    double *numbers[] = {&model->range_unit, &model->jolt_radians, &model->jolts_per_tick, &model->lever.x,
                         &model->lever.y,    &model->near_noise,   &model->far_noise};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) code_float(coder, decoding, numbers[i]);
    for (int axis = 0; axis < 3; axis++)
        model->floor_bits[axis] = code_bits(coder, decoding, model->floor_bits[axis], 6);
    for (int i = 0; i < N_STRIDES; i++)
        model->strides[i] = code_signed(coder, decoding, 0, RARE_CONTEXT, model->strides[i], NULL);
    return 1;
}

INLINE uint32_t code_laser(Coder *coder, int decoding, Past *past, uint32_t n_lasers, uint32_t laser) {
    uint32_t *last_hop = &past->histories[past->laser].last_hop;
    uint32_t hop = laser - past->laser + (laser < past->laser ? n_lasers : 0);
    hop = code_number(coder, decoding, 3, HOP_CONTEXTS + capped(*last_hop, N_HOP_CONTEXTS), hop, NULL);
    *last_hop = capped(hop, n_lasers);
    laser = past->laser + *last_hop;
    return past->laser = laser - (laser < n_lasers ? 0 : n_lasers);
}

INLINE uint32_t code_move(Coder *coder, int decoding, const Model *model, Past *past, History *history,
                          Step *step) {
    uint32_t move = 0;
    if (!decoding) {
        while (move < N_STRIDES && (step->kind != FOLLOWS || model->strides[move] != (uint32_t)step->ticks))
            move++;
        move += step->kind;
    }
    uint8_t *expected = &past->move_after[history->last_moves];
    move = capped(code_number(coder, decoding, 1, MOVE_CONTEXTS + *expected, move, NULL), N_MOVE_CONTEXTS);
    *expected = (uint8_t)move;
    history->last_moves = (history->last_moves << MOVE_BITS | move) % sizeof past->move_after;
    step->kind = (uint8_t)(move < OTHER_MOVES ? FOLLOWS : move - OTHER_MOVES);
    if (move < N_STRIDES) step->ticks = (int32_t)model->strides[move];
    else if (step->kind == FOLLOWS)
        step->ticks = (int32_t)code_signed(coder, decoding, 0, RARE_CONTEXT, (uint32_t)step->ticks, NULL);
    return move;
}

INLINE Due jolts_due(const Model *model, int32_t ticks) {
    double due = within(model->jolts_per_tick * ticks, 0x1p30), whole = nearest(due);
    return (Due){(uint32_t)(int32_t)whole, JOLT_CONTEXTS + (unsigned)(int)(4.9 * (due - whole) + 2.5)};
}

INLINE void code_jolts(Coder *coder, int decoding, Due due, Step *step) {
    uint32_t surprise = (uint32_t)step->jolts - due.count;
    step->jolts = (int32_t)(due.count + code_signed(coder, decoding, 2, due.context, surprise, NULL));
}

/* Returns the point's mood. */
INLINE unsigned code_on_ray(Coder *coder, int decoding, History *history, Step *step) {
    unsigned leap = 2; /* a change in range makes the misses larger */
    if (RARELY(step->kind == RESTARTS)) {
        step->ticks = (int32_t)code_bits(coder, decoding, (uint32_t)step->ticks, 16);
        step->azimuth = (uint16_t)code_bits(coder, decoding, step->azimuth, 16);
        step->elevation = (uint16_t)code_bits(coder, decoding, step->elevation, 16);
        history->range = code_number(coder, decoding, 0, RARE_CONTEXT, (uint32_t)step->range, NULL);
        step->range = (int32_t)history->range;
    } else {
        unsigned context = RANGE_CONTEXTS + capped(history->range_activity / 8, N_RANGE_CONTEXTS);
        uint32_t size =
            code_number(coder, decoding, 0, context, fold((uint32_t)step->range), &history->range_activity);
        step->range = (int32_t)unfold(size);
        history->range += unfold(size);
        leap = (unsigned)((size > history->range / 8) + (size > history->range));
    }
#pragma GCC unroll 3
    for (unsigned rank = 0; rank < 3; rank++) {
        Activity *activity = &history->miss_activity[rank];
        unsigned level = leap ? 10 + 2 * leap + (*activity >= 32) : capped(*activity / 12, 12);
        unsigned context = MISS_CONTEXTS + rank * (unsigned)N_MISS_CONTEXTS + level;
        step->misses[rank] = code_number(coder, decoding, 1 + rank, context, step->misses[rank], activity);
        if (RARELY(step->misses[rank] >= OFF_GRID))
            step->bits[rank] = code_bits(coder, decoding, step->bits[rank], 32);
    }
    return leap ? EDGE : history->range_activity > 72 ? ROUGH : SMOOTH;
}

INLINE void code_stray(Coder *coder, int decoding, History *history, Step *step) {
#pragma GCC unroll 3
    for (unsigned axis = 0; axis < 3; axis++) {
        Activity *activity = &history->stray_activity[axis];
        unsigned context =
            STRAY_CONTEXTS + axis * N_STRAY_CONTEXTS + capped(*activity / 48, N_STRAY_CONTEXTS);
        uint32_t change = ordered(step->bits[axis]) - history->stray[axis];
        history->stray[axis] += code_signed(coder, decoding, 1 + axis, context, change, activity);
        step->bits[axis] = ordered(history->stray[axis]);
    }
}

/* Returns 0 if a step is impossible. */
INLINE int code_steps(Coder *shared_coder, int decoding, const Section *section, const Model *model,
                      Past *past, size_t begin, size_t end, Step *step) {
    Coder coder = *shared_coder; /* a copy can stay in registers */
    const int has_jolts = model->jolt_radians != 0;
    for (size_t point = begin; point < end; point++, step++) {
        uint32_t laser =
            section->n_lasers > 1 ? code_laser(&coder, decoding, past, section->n_lasers, step->laser) : 0;
        History *history = &past->histories[laser];
        unsigned mood = EDGE;
        uint32_t move = code_move(&coder, decoding, model, past, history, step);
        if (step->kind == FOLLOWS && has_jolts)
            code_jolts(&coder, decoding, move < N_STRIDES ? past->dues[move] : jolts_due(model, step->ticks),
                       step);
        if (step->kind == REPEATS) {
            if (!point) return 0;
            mood = REPEATED;
        } else if (step->kind == STRAYS) {
            /* Beside a model, strays mostly stand for missing returns, which all lasers write alike. */
            code_stray(&coder, decoding, model->n_knots ? past->histories : history, step);
        } else {
            if (!model->n_knots) return 0;
            mood = code_on_ray(&coder, decoding, history, step);
        }
        step->laser = section->lasers[point] = (uint8_t)laser;
        section->moods[point] = (uint8_t)mood;
    }
    *shared_coder = coder;
    return 1;
}

INLINE int code_points(Coder *coder, int decoding, Section *section, Model *model) {
    section->n_lasers = 1 + code_bits(coder, decoding, section->n_lasers - 1, 8);
    if (!code_model(coder, decoding, model)) return 0;
    Predictor predictor;
    t4_start_predicting(&predictor, model);
    Past past = {.laser = 0};
    for (int i = 0; i < N_STRIDES; i++) past.dues[i] = jolts_due(model, (int32_t)model->strides[i]);
    Step batch[BATCH_POINTS] = {{0}};
    for (size_t begin = 0, end; begin < section->n_points; begin = end) {
        end = section->n_points - begin < BATCH_POINTS ? section->n_points : begin + BATCH_POINTS;
        Step *steps = decoding ? batch : section->steps + begin;
        if (!decoding) t4_measure_misses(&predictor, section, begin, end, steps);
        if (!code_steps(coder, decoding, section, model, &past, begin, end, steps)) return 0;
        if (decoding) t4_place_points(&predictor, section, begin, end, steps);
    }
    return 1;
}

void t4_encode_points(Coder *coder, Section *section, Model *model) { code_points(coder, 0, section, model); }

int t4_decode_points(Coder *coder, Section *section) { return code_points(coder, 1, section, &(Model){0}); }
