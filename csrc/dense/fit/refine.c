/* Improving a model by robust least squares on a sample of pairs. */
#include "refine.h"
#include "sight.h"

/* By Cholesky's method, skipping the zeros that start each row. */
int t4_solve(size_t size, size_t stride, double *matrix, double *vector) {
    for (size_t i = 0; i < size; i++) {
        double *row = matrix + i * stride;
        size_t start = 0;
        while (start < i && row[start] == 0) start++;
        for (size_t j = start; j <= i; j++) {
            const double *above = matrix + j * stride;
            double sum = row[j];
            for (size_t k = start; k < j; k++) sum -= row[k] * above[k];
            if (j == i && !(sum > 0 && sum < DBL_MAX)) return 0;
            row[j] = j < i ? sum / above[j] : __builtin_sqrt(sum);
        }
        for (size_t k = start; k < i; k++) vector[i] -= row[k] * vector[k];
        vector[i] /= row[i];
    }
    for (size_t i = size; i-- > 0;) {
        vector[i] /= matrix[i * stride + i];
        for (size_t k = 0; k < i; k++) vector[k] -= matrix[i * stride + k] * vector[i];
    }
    return 1;
}

double t4_relink(Fit *fit) {
    Vec logs = vec(0, 0, 0);
    double bits = 0;
    for (size_t i = 0; i < fit->n_pairs; i++) {
        Link *link = &fit->seen[i].link;
        *link = t4_link(fit, &fit->seen[i].first, &fit->seen[i].second);
        Vec miss = scale(1 / fit->pairs[i].reach, link->miss);
        logs = add(logs, vec(rough_log2(magnitude(miss.x) + 3e-6), rough_log2(magnitude(miss.y) + 3e-6),
                             rough_log2(magnitude(miss.z) + 3e-6)));
        bits += t4_link_bits(fit, link, fit->pairs[i].reach);
    }
    logs = scale(1. / (double)fit->n_pairs, logs);
    fit->typical_miss = vec(rough_exp2(logs.x), rough_exp2(logs.y), rough_exp2(logs.z));
    return bits / (double)fit->n_pairs;
}

static void look_at(const Fit *fit, Pair *pair, Sight *first, Sight *second) {
    *first = t4_sight(&fit->track, pair->first, pair->time, pair->lag);
    pair->time = at_most(at_least(first->time, 0), END_TIME);
    *second = t4_sight(&fit->track, pair->second, pair->time, pair->lag);
}

double t4_observe(Fit *fit) {
    lay_track(&fit->track, &fit->model);
    for (size_t i = 0; i < fit->n_pairs; i++)
        look_at(fit, &fit->pairs[i], &fit->seen[i].first, &fit->seen[i].second);
    return t4_relink(fit);
}

static Vec ray_axis(const Ray *ray, int axis) {
    return axis == 0 ? ray->out : axis == 1 ? ray->side : ray->up;
}

/* One linear equation in the shifts and turns of three successive knots, and in the jolts' numbers. */
typedef struct {
    size_t first_knot;
    double factors[18 + N_JOLT_UNKNOWNS];
} Equation;

/* Adds how far the knots around `sight` move its point in the direction `way`. */
static void add_pull(Equation *equation, const Track *track, const Sight *sight, Vec way) {
    Vec torque = cross(scale(sight->range, sight->ray.out), way);
    const double pulls[6] = {way.x, way.y, way.z, torque.x, torque.y, torque.z};
    double late = sight->time / (1 << track->knot_bits) - sight->span;
    double *factors = equation->factors + 6 * (sight->span - equation->first_knot);
    for (int i = 0; i < 6; i++) {
        factors[i] += (1 - late) * pulls[i];
        factors[6 + i] += late * pulls[i];
    }
}

static void add_equation(Fit *fit, const Equation *equation, size_t n_factors, double miss, double weight) {
    size_t start = 6 * equation->first_knot, jolts = 6 * fit->model.n_knots;
    const double *factors = equation->factors;
    for (size_t i = 0; i < n_factors; i++) {
        double factor = weight * factors[i], *row = fit->normal[start + i] + start;
        fit->gradient[start + i] += factor * miss;
        for (size_t j = 0; j <= i; j++) row[j] += factor * factors[j];
    }
    for (size_t i = 0; fit->model.jolt_radians != 0 && i < N_JOLT_UNKNOWNS; i++) {
        double factor = weight * factors[18 + i], *row = fit->normal[jolts + i];
        fit->gradient[jolts + i] += factor * miss;
        for (size_t j = 0; j < n_factors; j++) row[start + j] += factor * factors[j];
        for (size_t j = 0; j <= i; j++) row[jolts + j] += factor * factors[18 + j];
    }
}

static void add_pair(Fit *fit, size_t number) {
    const Model *model = &fit->model;
    const Sight *first = &fit->seen[number].first, *second = &fit->seen[number].second;
    const Link *link = &fit->seen[number].link;
    uint32_t early = first->span < second->span ? first->span : second->span;
    uint32_t apart = first->span + second->span - 2 * early;
    for (int axis = 0; axis < 3 && apart < 2; axis++) {
        double weight = weight_of(fit, &fit->pairs[number], link, axis);
        if (!(weight > 0)) continue;
        Equation equation = {.first_knot = early};
        Vec way = ray_axis(&second->ray, axis);
        add_pull(&equation, &fit->track, second, way);
        /* A pull to the side also changes the time at which the pair is seen. */
        add_pull(&equation, &fit->track, first,
                 mix(-leverage(first, second, axis), ray_axis(&first->ray, axis),
                     -gain_per_tick(first, second, axis) / first->sweep.y, first->ray.side));
        double ahead = link->jolts - model->jolts_per_tick * link->ticks, swing = ahead * model->jolt_radians;
        double reach = part(jolted(model, &second->ray, scale(second->range, second->ray.out)), axis);
        equation.factors[18] = ahead * reach;
        equation.factors[19] = -link->ticks * model->jolt_radians * reach;
        equation.factors[20] = swing * way.y;
        equation.factors[21] = -swing * way.x;
        add_equation(fit, &equation, 12 + 6 * apart, part(link->miss, axis), weight);
    }
}

/* Where the pairs say little, a vehicle keeps its speed and its rate of turn, and a step stays small. */
static void add_priors(Fit *fit) {
    const Knot *knots = fit->model.knots;
    double seconds = 0.1 * (1 << fit->model.knot_bits) / TURN;
    /* What is usual, in metres and in radians. */
    const double bends[2] = {8 * seconds * seconds, 1.5 * seconds * seconds};
    const double speeds[2] = {30 * seconds, 0.3 * seconds}, steps[2] = {3, 0.3};
    for (size_t knot = 0; knot < fit->model.n_knots; knot++) {
        for (int i = 0; i < 6; i++) {
            int is_turn = i / 3;
            fit->normal[6 * knot + (size_t)i][6 * knot + (size_t)i] += 1 / (steps[is_turn] * steps[is_turn]);
            double moves[2];
            for (size_t order = 0; order < 2 && knot + order + 1 < fit->model.n_knots; order++) {
                const Knot *from = &knots[knot + order];
                moves[order] =
                    part(is_turn ? turn_between(from, from + 1) : sub(from[1].origin, from->origin), i % 3);
                Equation equation = {.first_knot = knot};
                equation.factors[i] = 1;
                equation.factors[6 + i] = order ? -2 : -1;
                equation.factors[12 + i] = (double)order;
                double usual = order ? bends[is_turn] : speeds[is_turn];
                add_equation(fit, &equation, 12 + 6 * order, order ? moves[0] - moves[1] : moves[0],
                             1 / (usual * usual));
            }
        }
    }
}

/* The track has to turn as fast as the jolts do on average, which the pairs alone leave open. */
static void add_jolt_priors(Fit *fit) {
    const double steps[N_JOLT_UNKNOWNS] = {1e-5, 1e-9, 1, 1};
    size_t start = 6 * fit->model.n_knots;
    double jolts = 0, ticks = 0;
    for (size_t i = 0; i < fit->n_pairs; i++) {
        const Link *link = &fit->seen[i].link;
        if (magnitude(link->ticks) < TURN / 100) {
            jolts += link->ticks < 0 ? -link->jolts : link->ticks > 0 ? link->jolts : 0;
            ticks += magnitude(link->ticks);
        }
    }
    for (size_t i = 0; i < N_JOLT_UNKNOWNS; i++)
        fit->normal[start + i][start + i] += 1 / (steps[i] * steps[i]);
    fit->gradient[start + 1] +=
        (jolts / at_least(ticks, 1) - fit->model.jolts_per_tick) / (steps[1] * steps[1]);
}

static void normalise(Knot *knot) {
    double k = 1 / __builtin_sqrt(knot->w * knot->w + dot(knot->axis, knot->axis));
    knot->w *= k;
    knot->axis = scale(k, knot->axis);
}

void t4_improve(Fit *fit) {
    Model *model = &fit->model;
    size_t size = 6 * model->n_knots + (model->jolt_radians != 0 ? N_JOLT_UNKNOWNS : 0);
    for (size_t i = 0; i < size; i++) memset(fit->normal[i], 0, size * sizeof(double));
    memset(fit->gradient, 0, sizeof fit->gradient);
    for (size_t i = 0; i < fit->n_pairs; i++) add_pair(fit, i);
    add_priors(fit);
    if (model->jolt_radians != 0) add_jolt_priors(fit);
    if (!t4_solve(size, MAX_UNKNOWNS, (double *)fit->normal, fit->gradient)) return;
    const double *change = fit->gradient;
    for (Knot *knot = model->knots; knot < model->knots + model->n_knots; knot++, change += 6) {
        Vec half = vec(change[3] / 2, change[4] / 2, change[5] / 2);
        *knot =
            (Knot){add(knot->origin, vec(change[0], change[1], change[2])), knot->w - dot(half, knot->axis),
                   add(add_scaled(knot->axis, knot->w, half), cross(half, knot->axis))};
        normalise(knot);
    }
    if (model->jolt_radians != 0) {
        model->jolt_radians += change[0];
        model->jolts_per_tick += change[1];
        model->lever = add(model->lever, vec(change[2], change[3], 0));
    }
}

double t4_refine(Fit *fit, int n_rounds) {
    double before = DBL_MAX, bits;
    for (int round = 0; (bits = t4_observe(fit)) < before - 0.05 && round < n_rounds; round++) {
        before = bits;
        t4_improve(fit);
    }
    return bits;
}

void t4_double_knots(Fit *fit) {
    Model *model = &fit->model;
    for (size_t i = model->n_knots - 1; i > 0; i--) {
        Knot a = model->knots[i - 1], b = model->knots[i];
        model->knots[2 * i] = b;
        model->knots[2 * i - 1] = (Knot){mix(0.5, a.origin, 0.5, b.origin), a.w + b.w, add(a.axis, b.axis)};
        normalise(&model->knots[2 * i - 1]);
    }
    model->n_knots = 2 * model->n_knots - 1;
    model->knot_bits--;
}
