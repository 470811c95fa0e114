#include "track.h"

#include "misses.h"
#include "normals.h"

/* The mean squared bend from firing to firing, against the noise, that earns corrections. In motion it takes
 * more, since a correction of the azimuth can then hide an error of the track. */
#define UNEVEN_GAIN 3.5
#define UNEVEN_GAIN_IN_MOTION 8
#define KNOT_GAIN 30 /* by which a new knot has to lower the sum of squared misses, against the noise */
#define N_SPLITS 3   /* how often a span may be split in one call */
#define N_BUNDLES 700
#define BAND 12
enum { FINE_AZIMUTH, FINE_TIME };

static double time_of(const Sensor *sensor, const Firing *firing) {
    return firing->time + firing->fine_time * sensor->time_step;
}

INLINE void add_evidence(Evidence *evidence, const Miss *miss, Vec weights) {
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; axis++) {
        const Vec way = axis_of(&miss->ray, axis), torque = cross(miss->arm, way);
        const double parts[6] = {way.x, way.y, way.z, torque.x, torque.y, torque.z},
                     weight = part(weights, axis);
        const Quad early = weight * (Quad){way.x, way.y, way.z, torque.x},
                   late = weight * (Quad){torque.y, torque.z, part(miss->miss, axis), 0};
#pragma GCC unroll 6
        for (int i = 0; i < 6; i++)
            *(Quad *)evidence->matrix[i] += parts[i] * early,
                *(Quad *)(evidence->matrix[i] + 4) += parts[i] * late;
    }
}

/* Also moves a firing by the nudge and the jolt that most of its points need. */
INLINE void gather_evidence(Fit *fit, size_t hop) {
    Sensor *sensor = fit->sensor;
    for (uint32_t number = 0; number < sensor->n_firings; number++) {
        Evidence *evidence = memset(&fit->scratch.track.evidence[number], 0, sizeof *evidence);
        const uint32_t *points = fit->by_firing + fit->firing_starts[number],
                       size = fit->firing_starts[number + 1] - fit->firing_starts[number];
        const uint32_t count = (uint32_t)max_size((size + hop - 1) / hop, min_size(size, 2));
        int32_t nudge = 0, jolt = 0, leads[2] = {1, 1};
        for (uint32_t i = 0; i < count; i++) {
            const uint32_t point = points[(i * size + number * 7 % size) / count];
            Miss miss;
            measure_miss(&miss, fit, point_at(&fit->cloud, point), fit->spots[point].laser, number, 1);
            if (!(miss.size < 1e12)) continue;
            add_evidence(evidence, &miss, scale((double)size / count, weights_of(fit, &miss, 1)));
            if (miss.size > GOOD_SIZE) continue;
            vote(&nudge, &leads[0], (int32_t)miss.nudge);
            vote(&jolt, &leads[1], (int32_t)miss.jolt);
        }
        evidence->n_shares = count ? (double)size / count : 1;
        if (leads[0] > 0 && sensor->time_per_tick == 0) sensor->firings[number].ticks += nudge;
        if (leads[1] > 0) sensor->firings[number].jolts += jolt;
    }
}

/* A firing's pose in the terms of the knots: its origin without the acceleration's part, and twice its turn.
 */
INLINE void pose_in_knots(const Knot *from, double time, double *pose) {
    const Knot *to = from + 1;
    double late = (time - from->time) / (to->time - from->time);
    Vec origin = mix(1 - late, from->origin, late, to->origin),
        turn = mix(2 - 2 * late, from->turn, 2 * late, to->turn);
    memcpy(pose, &origin, sizeof origin);
    memcpy(pose + 3, &turn, sizeof turn);
}

INLINE void current_pose(const Sensor *sensor, uint32_t *span, const Firing *firing, double *pose) {
    while (*span + 2 < sensor->n_knots && firing->time >= sensor->knots[*span + 1].time) ++*span;
    const Knot *from = &sensor->knots[*span];
    const double time = time_of(sensor, firing);
    pose_in_knots(from, time, pose);
    for (int axis = 0; axis < 3; axis++)
        pose[axis] += 0.5 * (time - from->time) * (time - from[1].time) * part(sensor->acceleration, axis);
}

/* Where a fine correction is free to take up any error in the direction `way`, the evidence loses that part.
 * `fine` gets what is needed to find the correction once the pose is known. Returns how sure it is. */
INLINE double weigh_correction(const Evidence *evidence, const double way[6], double fine[8]) {
    memset(fine, 0, 8 * sizeof *fine);
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 8; j++) fine[j] += way[i] * evidence->matrix[i][j];
    for (int i = 0; i < 6; i++) fine[7] += way[i] * fine[i];
    return fine[7] = fine[7] * (1 + 1e-9) + 1e-30;
}

/* Tells whether the firings' azimuths or times are so uneven that each should have a correction. */
static int free_corrections(Fit *fit, int kind) {
    const Sensor *sensor = fit->sensor;
    double values[3] = {0}, variances[3] = {0}, gain = 0, n_firings = 0;
    for (uint32_t number = 0; number < sensor->n_firings; number++) {
        const Head *head = &fit->beams->heads[number];
        const Firing *firing = &sensor->firings[number];
        const Evidence *evidence = &fit->scratch.track.evidence[number];
        double way[6], *fine = fit->scratch.track.fine[number][kind];
        for (int i = 0; i < 3; i++) {
            way[i] = kind == FINE_TIME ? part(head->velocity, i) * sensor->time_step : 0;
            way[3 + i] = kind == FINE_TIME ? 0 : part(head->z, i) * 2 * PI * sensor->angle_step;
        }
        weigh_correction(evidence, way, fine);
        if (fit->firing_starts[number + 1] == fit->firing_starts[number]) continue;
        memmove(values, values + 1, 2 * sizeof *values);
        memmove(variances, variances + 1, 2 * sizeof *variances);
        values[2] = fine[6] / fine[7] + (kind == FINE_TIME ? firing->fine_time : firing->fine_azimuth);
        variances[2] = evidence->n_shares / fine[7];
        double bend = values[0] - 2 * values[1] + values[2];
        gain += at_most(bend * bend / (variances[0] + 4 * variances[1] + variances[2]), 100);
        n_firings++;
    }
    if (!(gain > (metres_a_second(sensor) > 1 ? UNEVEN_GAIN_IN_MOTION : UNEVEN_GAIN) * n_firings)) return 0;
    for (uint32_t number = 0; number < sensor->n_firings; number++) {
        const double *fine = fit->scratch.track.fine[number][kind];
        for (int i = 0; i < 6; i++)
            for (int j = 0; j < 7; j++)
                fit->scratch.track.evidence[number].matrix[i][j] -= fine[i] * fine[j] / fine[7];
    }
    return 1;
}

/* How the evidence pulls at each firing's pose, with the knots as they are. */
INLINE void find_pulls(Fit *fit, int has_fine[2]) {
    Sensor *sensor = fit->sensor;
    for (uint32_t number = 0, span = 0; number < sensor->n_firings; number += fit->scratch.track.bundle) {
        double moved[6], *pulls = fit->scratch.track.pulls[number];
        current_pose(sensor, &span, &sensor->firings[number], moved);
        for (int i = 0; i < 6; i++) moved[i] -= fit->scratch.track.poses[number][i];
        double(*matrix)[8] = fit->scratch.track.evidence[number].matrix;
        Quad sums[2] = {{matrix[0][6], matrix[1][6], matrix[2][6], matrix[3][6]},
                        {matrix[4][6], matrix[5][6], 0, 0}};
        for (int j = 0; j < 6; j++)
            sums[0] -= moved[j] * *(Quad *)matrix[j], sums[1] -= moved[j] * *(Quad *)(matrix[j] + 4);
        memcpy(pulls, sums, 6 * sizeof *pulls);
        for (int kind = 0; has_fine && kind < 2; kind++) {
            const double *fine = fit->scratch.track.fine[number][kind];
            int32_t *value = kind == FINE_TIME ? &sensor->firings[number].fine_time
                                               : &sensor->firings[number].fine_azimuth;
            double pull = fine[6];
            for (int j = 0; j < 6; j++) pull -= fine[j] * moved[j];
            if (!has_fine[kind]) continue;
            if (fit->firing_starts[number + 1] > fit->firing_starts[number])
                *value = nearest_int(*value + within(pull / fine[7], 1 << 20));
            else if (number && kind == FINE_AZIMUTH) *value = sensor->firings[number - 1].fine_azimuth;
        }
    }
}

/* Cholesky's method on a band, whose row `i` has the columns from i - BAND to i. */
INLINE int solve_band(double (*band)[BAND + 1], double *values, size_t size) {
    for (size_t i = 0; i < size; i++) {
        const size_t first = i / 6 ? i / 6 * 6 - 6 : 0;
        for (size_t j = first; j <= i; j++) {
            double sum = band[i][BAND + j - i];
            for (size_t k = first; k < j; k++) sum -= band[i][BAND + k - i] * band[j][BAND + k - j];
            if (j == i && !(sum > 0 && sum < DBL_MAX)) return 0;
            band[i][BAND + j - i] = j == i ? 1 / square_root(sum) : sum * band[j][BAND];
        }
        for (size_t k = first; k < i; k++) values[i] -= band[i][BAND + k - i] * values[k];
        values[i] *= band[i][BAND];
    }
    for (size_t i = size; i--;) {
        values[i] *= band[i][BAND];
        for (size_t k = i / 6 ? i / 6 * 6 - 6 : 0; k < i; k++) values[k] -= band[i][BAND + k - i] * values[i];
    }
    return 1;
}

INLINE void move_knots(Fit *fit) {
    Sensor *sensor = fit->sensor;
    double(*band)[BAND + 1] = fit->scratch.track.band, *values = fit->scratch.track.values;
    const size_t size = 6 * sensor->n_knots;
    memset(band, 0, size * sizeof *band);
    memset(values, 0, size * sizeof *values);
    for (size_t span = 0, number = 0; span + 1 < sensor->n_knots; span++) {
        const Knot *from = &sensor->knots[span];
        double sums[3][6][8] = {{{0}}};
        for (; number < sensor->n_firings &&
               (span + 2 == sensor->n_knots || sensor->firings[number].time < from[1].time);
             number += fit->scratch.track.bundle) {
            const double late = (sensor->firings[number].time - from->time) / (from[1].time - from->time),
                         early = 1 - late;
            const double shares[3] = {early * early, early * late, late * late};
            for (size_t i = 0; i < 6; i++) {
                values[6 * span + i] += early * fit->scratch.track.pulls[number][i];
                values[6 * span + 6 + i] += late * fit->scratch.track.pulls[number][i];
                for (int k = 0; k < 3; k++)
                    for (size_t j = 0; j <= i; j += 4)
                        *(Quad *)(sums[k][i] + j) +=
                            shares[k] * *(Quad *)(fit->scratch.track.evidence[number].matrix[i] + j);
            }
        }
        for (size_t i = 0; i < 6; i++) {
            for (size_t j = 0; j < 6; j++) {
                band[6 * span + 6 + i][BAND + j - 6 - i] = j <= i ? sums[1][i][j] : sums[1][j][i];
                if (j > i) continue;
                band[6 * span + i][BAND + j - i] += sums[0][i][j];
                band[6 * span + 6 + i][BAND + j - i] += sums[2][i][j];
            }
        }
    }
    /* What the points hardly show stays as it is. */
    for (size_t i = 0; i < size; i++)
        band[i][BAND] = band[i][BAND] * (1 + 1e-9) + 1e-7 * dot(fit->per_noise, fit->per_noise);
    if (!solve_band(band, values, size)) return;
    for (size_t i = 0; i < sensor->n_knots; i++) {
        const double *change = values + 6 * i;
        sensor->knots[i].origin = add(sensor->knots[i].origin, vec(change[0], change[1], change[2]));
        sensor->knots[i].turn = add_scaled(sensor->knots[i].turn, 0.5, vec(change[3], change[4], change[5]));
    }
}

/* The firing from `begin` to `end` at which a new knot would gain most, if that pays for it, or else 0.
 * It would move the span by a triangle, whose effect on each of the six parts is judged on its own. */
INLINE uint32_t best_split(const Fit *fit, const Knot *from, uint32_t begin, uint32_t end) {
    const Firing *firings = fit->sensor->firings;
    double early[2][6] = {{0}}, late[2][6] = {{0}}, most = KNOT_GAIN * (double)fit->scratch.track.hop;
    const uint32_t bundle = fit->scratch.track.bundle;
    uint32_t best = 0;
    for (int is_moving_on = 0; is_moving_on < 2; is_moving_on++) {
        for (uint32_t number = (begin + bundle - 1) / bundle * bundle; number < end; number += bundle) {
            const double since = firings[number].time - from->time,
                         until = from[1].time - firings[number].time, sign = is_moving_on ? -1 : 1;
            for (int i = 0; i < 6; i++) {
                const double pull = fit->scratch.track.pulls[number][i],
                             weight = fit->scratch.track.evidence[number].matrix[i][i];
                late[0][i] += sign * until * pull, late[1][i] += sign * until * until * weight;
                if (is_moving_on) early[0][i] += since * pull, early[1][i] += since * since * weight;
            }
            if (!is_moving_on || !(since > 0 && until > 0) ||
                (end - begin > 32 * bundle && number % (4 * bundle)))
                continue;
            double gain = 0;
            for (int i = 0; i < 6; i++) {
                double pull = early[0][i] * until + late[0][i] * since;
                gain += pull * pull /
                        (early[1][i] * until * until + at_least(late[1][i], 0) * since * since +
                         1e6 * since * since * until * until);
            }
            if (gain > most) most = gain, best = number;
        }
    }
    return best;
}

/* A knot where the track is at that time. */
static Knot knot_at(const Sensor *sensor, uint32_t span, double time) {
    const Knot *from = &sensor->knots[span];
    const double late = (time - from->time) / (from[1].time - from->time);
    return (Knot){time, pose_on(sensor, span, time).origin, mix(1 - late, from->turn, late, from[1].turn)};
}

INLINE int split_spans(Fit *fit) {
    Sensor *sensor = fit->sensor;
    const uint32_t n_before = sensor->n_knots;
    for (uint32_t span = n_before - 1, end = sensor->n_firings, begin = end;
         span-- && sensor->n_knots < MAX_KNOTS; end = begin) {
        Knot *from = &sensor->knots[span];
        while (begin && sensor->firings[begin - 1].time >= from->time) begin--;
        const uint32_t number = best_split(fit, from, begin, end);
        if (!number) continue;
        const Knot knot = knot_at(sensor, span, sensor->firings[number].time);
        memmove(from + 2, from + 1, (sensor->n_knots++ - span - 1) * sizeof *from);
        from[1] = knot;
    }
    return sensor->n_knots > n_before;
}

/* To save time, each few firings then count as the first of them. Also notes their poses and pulls as they
 * are. */
INLINE void bundle_firings(Fit *fit, uint32_t bundle) {
    const Sensor *sensor = fit->sensor;
    fit->scratch.track.bundle = bundle;
    for (uint32_t number = 0, span = 0; number < sensor->n_firings; number += bundle) {
        Evidence *evidence = &fit->scratch.track.evidence[number];
        for (uint32_t later = 1; later < bundle && number + later < sensor->n_firings; later++)
            for (int i = 0; i < 6; i++)
                for (int j = 0; j < 8; j += 4)
                    *(Quad *)(evidence->matrix[i] + j) += *(Quad *)(evidence[later].matrix[i] + j);
        current_pose(sensor, &span, &sensor->firings[number], fit->scratch.track.poses[number]);
        for (int i = 0; i < 6; i++) fit->scratch.track.pulls[number][i] = evidence->matrix[i][6];
    }
}

WIDE void t4_fit_track(Fit *fit, size_t hop, int may_correct) {
    Sensor *sensor = fit->sensor;
    gather_evidence(fit, fit->scratch.track.hop = hop);
    int has_fine[2] = {may_correct && free_corrections(fit, FINE_AZIMUTH), 0};
    has_fine[FINE_TIME] = may_correct && !has_fine[FINE_AZIMUTH] && metres_a_second(sensor) > 1 &&
                          free_corrections(fit, FINE_TIME);
    bundle_firings(fit, has_fine[0] || has_fine[1] ? 1 : 1 + sensor->n_firings / N_BUNDLES);
    for (int round = 0;; round++) {
        move_knots(fit);
        if (round == N_SPLITS) break;
        find_pulls(fit, NULL);
        if (!split_spans(fit)) break;
    }
    if (has_fine[0] || has_fine[1]) find_pulls(fit, has_fine);
}
