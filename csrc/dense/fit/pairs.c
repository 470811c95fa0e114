#include "pairs.h"

#include "normals.h"

/* The shared unknowns. A seed has the acceleration in place of the lever. Once ticks count, the beam offset
 * that they show is the one to the side. */
enum { BEAM_OFFSET, JOLT_RATE, LEVER, ACCELERATION = LEVER };

void t4_see_pair(const Fit *fit, Pair *pair, Sight sights[2]) {
    const Laser *laser = &fit->sensor->lasers[pair->laser];
    for (int i = 0; i < 2; i++) {
        t4_see(&sights[i], fit, laser, point_at(&fit->cloud, i ? pair->second : pair->first), pair->times[i]);
        pair->times[i] = sights[i].time;
    }
}

static int is_used(unsigned uses, int axis) {
    return axis == 2 || uses & (axis == 0 ? USE_RANGES : USE_TICKS);
}

INLINE void add_sight(double *factors, const Fit *fit, const Sight *sight, double late, Vec way,
                      unsigned uses) {
    add_pull(factors, late, sight->arm, way);
    Vec ray = along(&sight->ray, way);
    if (fit->beam_offset != 0 || uses & USE_BEAM_OFFSET)
        factors[SHARED_FACTORS + BEAM_OFFSET] +=
            uses & USE_TICKS ? ray.y : ray.x * sight->radius * sight->per_range - ray.z * sight->rise;
    factors[OWN_FACTORS + LAG] -= ray.y * (sight->radius + fit->beam_offset) * TICK_RADIANS;
    factors[OWN_FACTORS + START + 1] += ray.y;
    factors[OWN_FACTORS + START + 2] += ray.z;
    if (uses & USE_LASERS) return;
    factors[SHARED_FACTORS + ACCELERATION] += 0.5 * late * (late - 1) * way.x;
    factors[SHARED_FACTORS + ACCELERATION + 1] += 0.5 * late * (late - 1) * way.y;
}

/* Sets up the equations of a pair but for their weights, and returns its misses per metre of reach. */
INLINE Vec observe(Fit *fit, size_t number, unsigned uses) {
    const Sensor *sensor = fit->sensor;
    Pair *pair = &fit->pairs[number];
    Equations *equations = memset(&fit->scratch.seen[number].equations, 0, sizeof(Equations));
    Sight sights[2];
    t4_see_pair(fit, pair, sights);
    Link link = pair->kind == ADJACENT ? link_of(fit, sights, sights + 1)
                                       : link_with(fit, sights, sights + 1, vec(0, 0, 0));
    uint32_t span = fit->scratch.seen[number].span = span_near(sensor, (sights[0].time + sights[1].time) / 2);
    double elapsed = sights[1].time - sights[0].time,
           reach = fit->scratch.seen[number].reach = reach_of(sights, sights + 1);
    for (int axis = 0; axis < 3; axis++) {
        if (!is_used(uses, axis) || (axis == 1 && pair->kind != ADJACENT) || !sights[0].is_sure ||
            !sights[1].is_sure)
            continue;
        double *factors = equations->factors[axis], metres = part(metres_of(sights + 1), axis);
        Vec way = scale(metres, way_of(sights + 1, axis));
        add_sight(factors, fit, sights + 1, lateness(&fit->normals, sensor, span, sights[1].time), way, uses);
        add_sight(factors, fit, sights, lateness(&fit->normals, sensor, span, sights[0].time),
                  scale(-metres, way_of(sights, axis)), uses);
        if (pair->kind == ADJACENT && sensor->jolt != 0) {
            double swing = (link.jolts - sensor->jolts_per_time * elapsed) * 2 * PI * sensor->jolt;
            factors[SHARED_FACTORS + JOLT_RATE] = -elapsed * part(sights[1].jolted, axis);
            factors[SHARED_FACTORS + LEVER] = swing * way.y;
            factors[SHARED_FACTORS + LEVER + 1] = -swing * way.x;
        }
        factors[MISS_FACTOR] = part(link.miss, axis);
        equations->weights[axis] = 1;
    }
    return scale(1 / reach, link.miss);
}

INLINE Vec observe_single(Fit *fit, size_t number, unsigned uses) {
    const Sensor *sensor = fit->sensor;
    Pair *pair = &fit->pairs[number];
    const Laser *laser = &sensor->lasers[pair->laser];
    Equations *equations = memset(&fit->scratch.seen[number].equations, 0, sizeof(Equations));
    Sight sight;
    t4_see(&sight, fit, laser, point_at(&fit->cloud, pair->first), pair->times[0]);
    const Sight level = {.rise = angle_of_turns(laser->elevation).sin};
    const Vec miss = vec(off_range_grid(fit, sight.range), 0, elevation_miss(&level, &sight));
    const uint32_t span = fit->scratch.seen[number].span = span_near(sensor, pair->times[0] = sight.time);
    for (int axis = 0; axis < 3; axis += 2) {
        if (!is_used(uses, axis) || !sight.is_sure) continue;
        double *factors = equations->factors[axis];
        add_sight(factors, fit, &sight, lateness(&fit->normals, sensor, span, sight.time),
                  scale(part(metres_of(&sight), axis), way_of(&sight, axis)), uses);
        factors[OWN_FACTORS + (axis ? ELEVATION : START)] = axis ? sight.range : 1;
        factors[MISS_FACTOR] = part(miss, axis);
        equations->weights[axis] = 1;
    }
    return scale(1 / (fit->scratch.seen[number].reach = 1 + 0.1 * sight.range), miss);
}

static void add_priors(Fit *fit, unsigned uses) {
    Normals *normals = &fit->normals;
    const Sensor *sensor = fit->sensor;
    t4_add_track_priors(normals, sensor, uses & USE_TICKS);
    t4_add_shared_prior(normals, BEAM_OFFSET, uses & USE_LASERS ? 0 : -fit->beam_offset,
                        uses & USE_RANGES && !(uses & USE_TICKS) ? 1e-3 : 0.01);
    t4_add_shared_prior(normals, JOLT_RATE, 0, 1e-4);
    for (size_t i = 0; i < 2; i++) {
        if (uses & USE_LASERS) t4_add_shared_prior(normals, LEVER + i, 0, 0.5);
        else
            t4_add_shared_prior(normals, ACCELERATION + i, -part(sensor->acceleration, (int)i) * TURN * TURN,
                                0.05);
    }
    double mean_aside = 0;
    for (uint32_t i = 0; i < normals->n_lasers && fit->beam_offset != 0; i++)
        mean_aside += sensor->lasers[i].start.y / normals->n_lasers;
    for (uint32_t i = 0; i < normals->n_lasers; i++) {
        const Laser *laser = &sensor->lasers[i];
        t4_add_own_prior(normals, i, ELEVATION, 0, 1);
        t4_add_own_prior(normals, i, AZIMUTH, 0, 1);
        t4_add_own_prior(normals, i, START, fit->has_range_offsets ? 0 : -laser->start.x,
                         fit->has_range_offsets ? 1e-3 : 1e-5);
        t4_add_own_prior(normals, i, LAG, -laser->lag, 400);
        t4_add_own_prior(normals, i, START + 1, mean_aside - laser->start.y,
                         1e-5 + 0.2 * magnitude(fit->beam_offset));
        t4_add_own_prior(normals, i, START + 2, -laser->start.z, 1e-5 + 0.02 * magnitude(fit->beam_offset));
    }
}

WIDE void t4_improve_by_pairs(Fit *fit, unsigned uses) {
    Sensor *sensor = fit->sensor;
    t4_start_normals(&fit->normals, sensor, uses & USE_LASERS ? sensor->n_lasers : 0);
    NoiseMeter meters[N_PAIR_KINDS] = {{{0, 0, 0}, 0}};
    for (size_t i = 0; i < fit->n_pairs; i++)
        meter_miss(&meters[fit->pairs[i].kind],
                   fit->pairs[i].kind == SINGLE ? observe_single(fit, i, uses) : observe(fit, i, uses),
                   fit->pairs[i].kind == ADJACENT ? 2e-6 : 1e-7);
    for (int i = 0; i < N_PAIR_KINDS; i++) fit->noise[i] = metered_noise(&meters[i]);
    for (size_t i = 0; i < fit->n_pairs; i++) {
        Equations *equations = &fit->scratch.seen[i].equations;
        for (int axis = 0; axis < 3; axis++)
            equations->weights[axis] *=
                weight_of(equations->factors[axis][MISS_FACTOR],
                          1.2 * part(fit->noise[fit->pairs[i].kind], axis) * fit->scratch.seen[i].reach);
        if (equations->weights[2] > 0)
            t4_add_equations(&fit->normals, equations, fit->scratch.seen[i].span, fit->pairs[i].laser);
    }
    add_priors(fit, uses);
    const double *changes = t4_apply_normals(&fit->normals, sensor);
    if (!changes) return;
    if (!(uses & USE_TICKS)) fit->beam_offset = within(fit->beam_offset + changes[BEAM_OFFSET], 0.08);
    for (uint32_t i = 0; uses & USE_TICKS && i < sensor->n_lasers; i++)
        sensor->lasers[i].start.y += changes[BEAM_OFFSET];
    sensor->jolts_per_time += changes[JOLT_RATE];
    Vec change = vec(changes[LEVER], changes[LEVER + 1], 0);
    const Axes axes = pose_on(sensor, 0, sensor->knots[0].time).axes;
    if (uses & USE_LASERS) sensor->lever = add(sensor->lever, along(&axes, change));
    else sensor->acceleration = add_scaled(sensor->acceleration, 1. / TURN / TURN, change);
}
