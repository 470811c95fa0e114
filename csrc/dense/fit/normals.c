#include "normals.h"

#define QUAD_AT(values) (*(Quad *)(values))
#define CONST_QUAD_AT(values) (*(const Quad *)(values))

INLINE double dot_product(const double *a, const double *b, size_t size) {
    Quad sums = {0, 0, 0, 0};
    size_t i = 0;
    for (; i + 4 <= size; i += 4) sums += CONST_QUAD_AT(a + i) * CONST_QUAD_AT(b + i);
    double sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i < size; i++) sum += a[i] * b[i];
    return sum;
}

/* Cholesky's method. The diagonal is left as its reciprocal. */
INLINE int factorise(size_t size, size_t stride, double *matrix) {
    for (size_t i = 0; i < size; i++) {
        double *row = matrix + i * stride;
        for (size_t j = 0; j < i; j++)
            row[j] = (row[j] - dot_product(row, matrix + j * stride, j)) * matrix[j * stride + j];
        double square = row[i] - dot_product(row, row, i);
        if (!(square > 0 && square < DBL_MAX)) return 0;
        row[i] = 1 / square_root(square);
    }
    return 1;
}

INLINE void substitute_forwards(size_t size, size_t stride, const double *factor, double *vector) {
    for (size_t i = 0; i < size; i++)
        vector[i] = (vector[i] - dot_product(factor + i * stride, vector, i)) * factor[i * stride + i];
}

INLINE void substitute_backwards(size_t size, size_t stride, const double *factor, double *vector) {
    for (size_t i = size; i-- > 0;) {
        vector[i] *= factor[i * stride + i];
        for (size_t k = 0; k < i; k++) vector[k] -= factor[i * stride + k] * vector[i];
    }
}

WIDE int t4_solve(size_t size, size_t stride, double *matrix, double *vector) {
    if (!factorise(size, stride, matrix)) return 0;
    substitute_forwards(size, stride, matrix, vector);
    substitute_backwards(size, stride, matrix, vector);
    return 1;
}

/* The shared unknowns come last, at a multiple of four. */
static size_t first_shared(const Normals *normals) { return (6 * normals->n_basis + 3) / 4 * 4; }

void t4_start_normals(Normals *normals, const Sensor *sensor, uint32_t n_lasers) {
    normals->n_basis = 1;
    normals->basis[0] = 0;
    const uint32_t last = sensor->n_knots - 1;
    double least_gap = last < MAX_BASIS ? 0 : (sensor->knots[last].time - sensor->knots[0].time) / 13;
    for (uint32_t knot = 1; knot <= last; knot++)
        if (knot == last ||
            sensor->knots[knot].time - sensor->knots[normals->basis[normals->n_basis - 1]].time >= least_gap)
            normals->basis[normals->n_basis++] = knot;
    normals->n_lasers = n_lasers;
    memset(normals->matrix, 0, (first_shared(normals) + N_SHARED) * sizeof *normals->matrix);
    memset(normals->changes, 0, sizeof normals->changes);
    memset(normals->lasers, 0, n_lasers * sizeof *normals->lasers);
}

uint32_t t4_basis_span(const Normals *normals, const Sensor *sensor, double time) {
    uint32_t span = 0;
    for (uint32_t i = 1; i + 1 < normals->n_basis; i++) span += time >= sensor->knots[normals->basis[i]].time;
    return span;
}

/* Adds the products of the factor `row` with `n_quads` of factors from `column` on. */
INLINE void add_products(double *sums, const Equations *e, size_t row, size_t column, size_t n_quads) {
    double a = e->weights[0] * e->factors[0][row], b = e->weights[1] * e->factors[1][row],
           c = e->weights[2] * e->factors[2][row];
    for (size_t i = 0; i < 4 * n_quads; i += 4)
        QUAD_AT(sums + i) += a * CONST_QUAD_AT(e->factors[0] + column + i) +
                             b * CONST_QUAD_AT(e->factors[1] + column + i) +
                             c * CONST_QUAD_AT(e->factors[2] + column + i);
}

WIDE void t4_add_equations(Normals *normals, const Equations *equations, uint32_t span, uint32_t laser) {
    const Equations *e = equations;
    const size_t knots = 6 * span, shared = first_shared(normals);
#pragma GCC unroll 12
    for (size_t i = 0; i < 12; i++) add_products(normals->matrix[knots + i] + knots, e, i, 0, i / 4 + 1);
    add_products(normals->changes + knots, e, MISS_FACTOR, 0, 3);
    add_products(normals->changes + shared, e, MISS_FACTOR, SHARED_FACTORS, 1);
    for (size_t i = 0; i < N_SHARED; i++) {
        add_products(normals->matrix[shared + i] + knots, e, SHARED_FACTORS + i, 0, 3);
        add_products(normals->matrix[shared + i] + shared, e, SHARED_FACTORS + i, SHARED_FACTORS, 1);
    }
    for (size_t i = 0; normals->n_lasers && i < N_OWN; i++) {
        add_products(normals->lasers[laser].coupling[i] + knots, e, OWN_FACTORS + i, 0, 3);
        add_products(normals->lasers[laser].coupling[i] + shared, e, OWN_FACTORS + i, SHARED_FACTORS, 1);
        add_products(normals->lasers[laser].own[i], e, OWN_FACTORS + i, OWN_FACTORS, 2);
    }
}

/* Adds that a weighted sum of up to three successive knots' origins or turns, in the direction `way`, is
 * about 0. */
static void add_knot_prior(Normals *normals, const Sensor *sensor, uint32_t first, const double shares[3],
                           int is_turn, Vec way, double target, double spread) {
    double factors[18] = {0}, miss = target, weight = 1 / (spread * spread);
    size_t n_knots = shares[2] == 0 ? 2 : 3, start = 3 * (size_t)is_turn;
    for (size_t i = 0; i < n_knots; i++) {
        const Knot *knot = &sensor->knots[normals->basis[first + i]];
        miss -= shares[i] * dot(way, is_turn ? scale(2, knot->turn) : knot->origin);
        for (int axis = 0; axis < 3; axis++)
            factors[6 * i + start + (size_t)axis] = shares[i] * part(way, axis);
    }
    for (size_t i = 0; i < 6 * n_knots; i++) {
        if (factors[i] == 0) continue;
        normals->changes[6 * first + i] += weight * factors[i] * miss;
        for (size_t j = 0; j <= i; j++)
            normals->matrix[6 * first + i][6 * first + j] += weight * factors[i] * factors[j];
    }
}

void t4_add_track_priors(Normals *normals, const Sensor *sensor, int may_spin) {
    const Axes world = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    const Vec spin_axis = pose_on(sensor, 0, sensor->knots[0].time).axes.z;
    for (uint32_t i = 0; i + 1 < normals->n_basis; i++) {
        double seconds[2] = {1, 1};
        for (uint32_t j = i; j < i + 2 && j + 1 < normals->n_basis; j++)
            seconds[j - i] =
                (sensor->knots[normals->basis[j + 1]].time - sensor->knots[normals->basis[j]].time) /
                TICKS_PER_SECOND;
        const double speed[3] = {-1 / seconds[0], 1 / seconds[0], 0};
        const double change[3] = {1 / seconds[0], -1 / seconds[0] - 1 / seconds[1], 1 / seconds[1]};
        for (int axis = 0; axis < 3; axis++) {
            Vec way = axis_of(&world, axis);
            add_knot_prior(normals, sensor, i, speed, 0, way, 0, axis == 2 ? 3 : 60);
            add_knot_prior(normals, sensor, i, speed, 1, way, 0, may_spin ? 2 : 0.2);
            if (i + 2 == normals->n_basis) continue;
            double due = dot(way, sensor->acceleration) * TICKS_PER_SECOND * TICKS_PER_SECOND *
                         (seconds[0] + seconds[1]) / 2;
            add_knot_prior(normals, sensor, i, change, 0, way, due, 0.08);
            add_knot_prior(normals, sensor, i, change, 1, way, 0, 0.02);
        }
        if (!may_spin) add_knot_prior(normals, sensor, i, speed, 1, spin_axis, 0, 1e-4);
    }
    /* A step stays small. The padding before the shared unknowns is held this way too. */
    for (size_t i = 0; i < first_shared(normals); i++) normals->matrix[i][i] += i % 6 < 3 ? 0.1 : 10;
    for (size_t i = 0; i < 3 && !may_spin; i++)
        for (size_t j = 0; j <= i; j++)
            normals->matrix[3 + i][3 + j] += 1e8 * part(spin_axis, (int)i) * part(spin_axis, (int)j);
}

void t4_add_shared_prior(Normals *normals, size_t unknown, double change, double spread) {
    size_t i = first_shared(normals) + unknown;
    normals->matrix[i][i] += 1 / (spread * spread);
    normals->changes[i] += change / (spread * spread);
}

void t4_add_own_prior(Normals *normals, uint32_t laser, size_t unknown, double change, double spread) {
    normals->lasers[laser].own[unknown][unknown] += 1 / (spread * spread);
    normals->lasers[laser].own[unknown][N_OWN] += change / (spread * spread);
}

/* Keeps a matrix positive definite in spite of rounding, where the points leave some change open. */
#define DAMPING (1 + 1e-11)

/* Takes a laser's unknowns out of the system. Its coupling and right-hand side are left divided by its
 * factor. */
INLINE int eliminate_laser(Normals *normals, uint32_t laser, size_t size) {
    double(*coupling)[MAX_UNKNOWNS] = normals->lasers[laser].coupling, (*own)[8] = normals->lasers[laser].own;
    for (size_t i = 0; i < N_OWN; i++) own[i][i] *= DAMPING;
    if (!factorise(N_OWN, 8, (double *)own)) return 0;
    for (size_t i = 0; i < N_OWN; i++) {
        for (size_t k = 0; k < i; k++) own[i][N_OWN] -= own[i][k] * own[k][N_OWN];
        own[i][N_OWN] *= own[i][i];
        for (size_t j = 0; j < size; j += 4) {
            Quad rest = QUAD_AT(coupling[i] + j);
            for (size_t k = 0; k < i; k++) rest -= own[i][k] * QUAD_AT(coupling[k] + j);
            QUAD_AT(coupling[i] + j) = rest *= own[i][i];
            QUAD_AT(normals->changes + j) -= own[i][N_OWN] * rest;
        }
    }
    for (size_t i = 0; i < size; i++) {
        double c[N_OWN];
        for (size_t k = 0; k < N_OWN; k++) c[k] = coupling[k][i];
        for (size_t j = 0; c[START + 2] != 0 && j <= i; j += 4)
            QUAD_AT(normals->matrix[i] + j) -=
                (c[0] * QUAD_AT(coupling[0] + j) + c[1] * QUAD_AT(coupling[1] + j)) +
                (c[2] * QUAD_AT(coupling[2] + j) + c[3] * QUAD_AT(coupling[3] + j)) +
                (c[4] * QUAD_AT(coupling[4] + j) + c[5] * QUAD_AT(coupling[5] + j));
    }
    return 1;
}

static void move_laser(const Normals *normals, uint32_t number, size_t size, Laser *laser) {
    double changes[N_OWN];
    for (size_t i = 0; i < N_OWN; i++)
        changes[i] = normals->lasers[number].own[i][N_OWN] -
                     dot_product(normals->lasers[number].coupling[i], normals->changes, size);
    substitute_backwards(N_OWN, 8, (const double *)normals->lasers[number].own, changes);
    laser->elevation += changes[ELEVATION] / (2 * PI);
    laser->azimuth += changes[AZIMUTH] / (2 * PI);
    laser->lag = within(laser->lag + changes[LAG], TURN / 8);
    laser->start = add(laser->start, vec(changes[START], changes[START + 1], changes[START + 2]));
}

WIDE const double *t4_apply_normals(Normals *normals, Sensor *sensor) {
    const size_t size = first_shared(normals) + N_SHARED;
    for (size_t i = 0; i < size; i++) normals->matrix[i][i] *= DAMPING;
    for (uint32_t laser = 0; laser < normals->n_lasers; laser++)
        if (!eliminate_laser(normals, laser, size)) return NULL;
    if (!t4_solve(size, MAX_UNKNOWNS, (double *)normals->matrix, normals->changes)) return NULL;
    if (!(dot_product(normals->changes, normals->changes, size) < 1e6)) return NULL;
    for (uint32_t laser = 0; laser < normals->n_lasers; laser++)
        move_laser(normals, laser, size, &sensor->lasers[laser]);
    for (Knot *knot = sensor->knots; knot < sensor->knots + sensor->n_knots; knot++) {
        uint32_t span = t4_basis_span(normals, sensor, knot->time);
        const double late = lateness(normals, sensor, span, knot->time), *c = normals->changes + 6 * span;
        knot->origin = add(knot->origin, mix(1 - late, vec(c[0], c[1], c[2]), late, vec(c[6], c[7], c[8])));
        knot->turn = turned(knot->turn, mix(1 - late, vec(c[3], c[4], c[5]), late, vec(c[9], c[10], c[11])));
    }
    return normals->changes + first_shared(normals);
}
