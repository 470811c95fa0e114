/* Predicting x, y and z. The order of the arithmetic is part of the format: see docs/dense-format-1.md. */
#include "rays.h"

#define MIN_DIVISOR_METRES 0.05 /* a shorter range or radius counts as this when a miss becomes an angle */
#define MIN_SQUARED_PART 0.1    /* the same for the divisor in sideways() */
#define SIDEWAYS_NOISE 0.5      /* the share of the noise that sideways() ignores */
#define DRIFT_DAMPING 0.5       /* the share of a small miss that does not reach the drift */
#define ELEVATION_NOISE 0.25    /* elevation's share of the noise */

void t4_start_predicting(Predictor *predictor, const Model *model) {
    memset(predictor->aims, 0, sizeof predictor->aims);
    predictor->model = model;
    if (!model->n_knots) return;
    lay_track(&predictor->track, model);
    for (int axis = 0; axis < 3; axis++)
        predictor->floors[axis] = 1 / (double)((uint64_t)1 << model->floor_bits[axis]);
    for (int i = 0; i <= TURN / FINE_TICKS; i++)
        predictor->coarse[i] = angle_of(FINE_TICKS * i * TICK_RADIANS);
    for (int i = 0; i < FINE_TICKS; i++) predictor->fine[i] = angle_of(i * TICK_RADIANS);
}

INLINE Angle angle_at(const Predictor *predictor, uint32_t ticks) {
    return angle_sum(predictor->coarse[ticks / FINE_TICKS], predictor->fine[ticks % FINE_TICKS]);
}

INLINE uint32_t turned(uint32_t ticks, uint32_t by) {
    ticks += by;
    return RARELY(ticks >= TURN) ? (uint32_t)((int32_t)ticks % TURN + TURN) % TURN : ticks;
}

/* The gap between the floats around `value`. */
INLINE double float_gap(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= (uint64_t)0x7ff << 52;
    memcpy(&value, &bits, sizeof bits);
    return value * 0x1p-23;
}

/* Sets coordinate `axis` of `row` from the step's miss number `rank`, and returns it. The prediction is
 * `guess + shift`. */
INLINE double settle(const Predictor *predictor, uint8_t *row, unsigned axis, Step *step, unsigned rank,
                     double guess, double shift) {
    /* Adding and subtracting the bias rounds to whole gaps. */
    double gap = at_least(float_gap(guess), predictor->floors[axis]), bias = gap * ROUNDING_BIAS;
    double start = guess + shift + bias - bias;
    double exact = start + (int32_t)unfold(step->misses[rank]) * gap;
    float value = (float)exact;
    if (RARELY(step->misses[rank] >= OFF_GRID)) exact = value = float_of(step->bits[rank]);
    memcpy(row + 4 * axis, &value, sizeof value);
    return exact;
}

/* How far a point lies to the side, if a coordinate with that part of the direction is off by `miss`. */
INLINE double sideways(double miss, double noise, double part) {
    return (miss - within(miss, SIDEWAYS_NOISE * noise)) * (part / at_least(part * part, MIN_SQUARED_PART));
}

/* The part of a miss that is added to the drift: half of one that could be rounding, nearly all of more. */
INLINE double beyond_noise(double miss, double noise) { return miss - within(DRIFT_DAMPING * miss, noise); }

/* Takes the whole units out of a drift, which is applied only to first order. */
static uint32_t carry(double *drift, double unit) {
    int32_t count = nearest_int(*drift / unit);
    *drift = within(*drift - count * unit, unit);
    return (uint32_t)count;
}

INLINE void follow_ray(Predictor *predictor, uint8_t *row, Step *step) {
    const Model *model = predictor->model;
    Aim *aim = &predictor->aims[step->laser];
    double swing = 0; /* by which the jolts have got ahead of the track's smooth turn */
    if (RARELY(step->type == RESTARTS)) {
        *aim = (Aim){(uint32_t)step->ticks,
                     step->azimuth % TURN,
                     step->elevation % TURN,
                     (uint32_t)step->range,
                     angle_at(predictor, step->elevation % TURN),
                     {0, 0, 0}};
    } else {
        aim->time += (uint32_t)step->ticks;
        aim->azimuth = turned(aim->azimuth, (uint32_t)step->ticks);
        aim->range += (uint32_t)step->range;
        swing = (step->jolts - model->jolts_per_tick * step->ticks) * model->jolt_radians;
    }

    Pose pose =
        pose_at(&predictor->track, span_at(&predictor->track, (int32_t)aim->time), (int32_t)aim->time);
    Ray ray = ray_of(&pose, angle_at(predictor, aim->azimuth), aim->tilt);
    double range = (int32_t)aim->range * model->range_unit, radius = range * aim->tilt.cos;
    double per_radius = 1 / at_least(radius, MIN_DIVISOR_METRES),
           per_range = 1 / at_least(range, MIN_DIVISOR_METRES);
    Vec arm = scale(range, ray.out), drift = aim->drift;
    if (model->jolt_radians != 0) {
        Vec jolt = jolted(model, &ray, arm);
        drift = add_scaled(drift, swing, vec(jolt.x, jolt.y * per_radius, jolt.z * per_range));
    }
    Vec guess = add(add_scaled(add(pose.origin, arm), drift.x, ray.out),
                    mix(drift.y * radius, ray.side, drift.z * range, ray.up));

    /* Azimuth is the least certain, so the coordinate that shows it best goes first and corrects the rest. */
    double noise = model->near_noise + model->far_noise * range, aside;
    Vec found;
    if (magnitude(ray.side.x) > magnitude(ray.side.y)) {
        found.x = settle(predictor, row, 0, step, 0, guess.x, 0);
        aside = sideways(found.x - guess.x, noise, ray.side.x);
        found.y = settle(predictor, row, 1, step, 1, guess.y, aside * ray.side.y);
    } else {
        found.y = settle(predictor, row, 1, step, 0, guess.y, 0);
        aside = sideways(found.y - guess.y, noise, ray.side.y);
        found.x = settle(predictor, row, 0, step, 1, guess.x, aside * ray.side.x);
    }
    found.z = settle(predictor, row, 2, step, 2, guess.z, aside * ray.side.z);

    Vec miss = along(&ray, sub(found, guess));
    aim->drift = add(drift, vec(beyond_noise(miss.x, noise), beyond_noise(miss.y, noise) * per_radius,
                                beyond_noise(miss.z, ELEVATION_NOISE * noise) * per_range));
    if (RARELY(!(magnitude(aim->drift.x) < 2 * model->range_unit)))
        aim->range += carry(&aim->drift.x, model->range_unit);
    if (RARELY(!(magnitude(aim->drift.y) < TICK_RADIANS)))
        aim->azimuth = turned(aim->azimuth, carry(&aim->drift.y, TICK_RADIANS));
    if (RARELY(!(magnitude(aim->drift.z) < TICK_RADIANS))) {
        aim->elevation = turned(aim->elevation, carry(&aim->drift.z, TICK_RADIANS));
        aim->tilt = angle_at(predictor, aim->elevation);
    }
}

void t4_place_points(Predictor *predictor, const Section *section, size_t begin, size_t end, Step *step) {
    size_t row_bytes = 4 * section->n_columns;
    for (uint8_t *row = section->rows + begin * row_bytes; begin++ < end; row += row_bytes, step++) {
        if (step->type == FOLLOWS || step->type == RESTARTS) follow_ray(predictor, row, step);
        else memcpy(row, step->type == REPEATS ? (void *)(row - row_bytes) : step->bits, sizeof step->bits);
    }
}
