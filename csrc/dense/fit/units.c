/* Finding the units in which range and the motion correction advance. */
#include "units.h"
#include "refine.h"
#include "sight.h"

#define FINE_RANGE_UNIT 1e-5 /* where ranges lie on no grid */

/* Tries the multiples of a quarter millimetre. On a grid, the leftovers are a small part of the unit. */
void t4_find_range_unit(Fit *fit) {
    double least = -3.2; /* bits; random leftovers give -2.4 */
    fit->model.range_unit = FINE_RANGE_UNIT;
    fit->has_range_unit = 0;
    for (int quarters = 2; quarters <= 40; quarters++) {
        double unit = quarters * 0.00025, bits = 0, count = 1;
        for (size_t i = 0; i < fit->n_pairs; i++) {
            double change = magnitude(fit->seen[i].second.range - fit->seen[i].first.range);
            if (change > 4e-4 && change < 0.2) {
                bits += rough_log2(magnitude(change / unit - nearest(change / unit)) + 1e-6 / unit);
                count++;
            }
        }
        if (bits / count < least) {
            least = bits / count;
            fit->model.range_unit = unit;
            fit->has_range_unit = 1;
        }
    }
    t4_relink(fit);
}

/* The bits that it takes to tell each pair's jolts, roughly. */
static double jolt_bits(const Fit *fit) {
    double share = 1e-9;
    for (size_t i = 0; i < fit->n_pairs; i++) {
        const Link *link = &fit->seen[i].link;
        share += (link->jolts != nearest(link->ticks * fit->model.jolts_per_tick)) / (double)fit->n_pairs;
    }
    return share * (1.5 - rough_log2(share));
}

/* Tries sizes below a tick. A fraction of the true size fits as well, but needs more jolts. */
void t4_find_jolts(Fit *fit) {
    Model *model = &fit->model;
    const Model smooth = *model;
    const double smooth_bits = t4_observe(fit);
    double turn = 0, least = DBL_MAX, best = 0;
    for (size_t i = 0; i < fit->n_pairs; i++) {
        const Knot *knot = &model->knots[fit->seen[i].first.span];
        turn += turn_between(knot, knot + 1).z;
    }
    turn /= (double)fit->n_pairs * (1 << model->knot_bits);
    /* The centre of the turn is the origin of the frame's coordinates, or close to it. */
    model->lever = pose_at(&fit->track, span_at(&fit->track, START_TIME), START_TIME).origin;

    size_t hop = fit->n_pairs / 200 + 1;
    for (double size = 0.06 * TICK_RADIANS; size < 0.7 * TICK_RADIANS; size *= 1.03) {
        model->jolt_radians = size;
        model->jolts_per_tick = turn / size;
        double bits = 0;
        for (size_t i = 0; i < fit->n_pairs; i += hop) {
            Link link = t4_link(fit, &fit->seen[i].first, &fit->seen[i].second);
            double blur = 2e-6 * (fit->seen[i].second.range + 3);
            bits += rough_log2(dot(link.miss, link.miss) + blur * blur) +
                    2 * magnitude(link.jolts - link.ticks * model->jolts_per_tick);
        }
        if (bits < least) least = bits, best = size;
    }
    model->jolt_radians = best;
    model->jolts_per_tick = turn / best;
    double bits = t4_refine(fit, 8);
    if (!(bits + jolt_bits(fit) < smooth_bits - 0.1)) *model = smooth;
    t4_observe(fit);
}
