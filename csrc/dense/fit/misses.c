#include "misses.h"

#define JOLT_PRICE 3 /* by which it has to shrink the square of a miss */
#define MAX_NUDGE 30000

void t4_lay_rays(Fit *fit) {
    const Sensor *sensor = fit->sensor;
    t4_lay_beams(fit->beams, sensor);
    fit->per_unit = 1 / sensor->range_unit;
    for (uint32_t i = 0; i < sensor->n_lasers; i++)
        fit->rays[i] =
            ray_axes(angle_of_turns(sensor->lasers[i].azimuth), angle_of_turns(sensor->lasers[i].elevation));
}

Vec t4_nudge_move(const Miss *miss, const Fit *fit, uint32_t firing) {
    const Head *head = &fit->beams->heads[firing];
    return along(&miss->ray,
                 mix(TICK_RADIANS, cross(head->z, miss->arm), fit->sensor->time_per_tick, head->velocity));
}

WIDE void t4_pick_steps(Miss *miss, const Fit *fit, uint32_t firing) {
    const Beams *beams = fit->beams;
    const Head *head = &beams->heads[firing];
    const Vec nudged = t4_nudge_move(miss, fit, firing);
    const Vec lever = fit->sensor->jolt == 0
                          ? vec(0, 0, 0)
                          : sub(head->origin, vec(beams->centres[0][firing], beams->centres[1][firing], 0));
    const Vec jolted = along(&miss->ray, scale(2 * PI * fit->sensor->jolt, sideways(add(miss->arm, lever))));
    const Vec plain = miss->miss;
    const double units = miss->units, per_nudge = 1 / nudged.y;
    double least = miss->size + 4;
    for (int i = 0; i < (fit->sensor->jolt == 0 ? 1 : 3); i++) {
        const double jolt = i == 2 ? -1 : i;
        Vec rest = add_scaled(plain, -jolt, jolted);
        const double nudge = nearest(within(rest.y * per_nudge, MAX_NUDGE));
        rest = add_scaled(rest, -nudge, nudged);
        const double more_units = nearest(rest.x * fit->per_unit);
        rest.x -= more_units * fit->sensor->range_unit;
        /* A step has to pay for its own bits. */
        double size = size_against_noise(fit, miss, rest),
               price =
                   (size + 4) * (i ? JOLT_PRICE : 1) * (1 + (fit->has_nudges ? 0.01 : 1) * magnitude(nudge));
        if (!(price < least)) continue;
        least = price;
        miss->miss = rest, miss->size = size, miss->units = units + more_units, miss->nudge = nudge,
        miss->jolt = jolt;
    }
}
