/* Finding the next sensor among a frame's points, and completing its model. */
#include "fit.h"
#include "lags.h"
#include "lasers.h"
#include "pairs.h"
#include "refine.h"
#include "seed.h"
#include "sight.h"
#include "trace.h"
#include "units.h"

#define SEED_POINTS 6000
#define SEED_PAIRS 500
#define MIN_POINTS 400
#define MARGIN_POINTS 2000      /* by which a probe may stop short */
#define FINE_TRACK_POINTS 20000 /* from where twice the knots pay for their bytes */
#define DOUBTFUL_MISS 2e-4      /* per metre of reach */

/* The binary places after the point that a float needs. */
static int fraction_bits(uint32_t bits) {
    int exponent = bits >> 23 & 255;
    return bits << 1 ? 150 - exponent - __builtin_ctz(bits | 1 << 23) : 0;
}

/* A value near zero that came from adding larger ones has no more places than they had. */
static void choose_floors(Model *model, const Section *section) {
    for (size_t axis = 0; axis < 3; axis++) {
        size_t counts[MAX_FLOOR_BITS + 1] = {0}, n_finer = 0;
        for (size_t point = 0; point < section->n_points; point++) {
            int bits = fraction_bits(value_at(section, point, axis));
            counts[bits < 0 || bits > MAX_FLOOR_BITS ? 0 : bits]++;
        }
        /* A finer value is stored whole, which is worth it only for very few. */
        uint32_t bits = MAX_FLOOR_BITS;
        while (bits && (n_finer += counts[bits]) <= section->n_points / 4000) bits--;
        model->floor_bits[axis] = bits;
    }
}

static void choose_strides(Model *model, const Section *section) {
    enum { REACH = 1024 };
    uint32_t counts[2 * REACH] = {0};
    for (const Step *step = section->steps; step < section->steps + section->n_points; step++)
        if (step->type == FOLLOWS && step->ticks >= -REACH && step->ticks < REACH)
            counts[step->ticks + REACH]++;
    for (int i = 0; i < N_STRIDES; i++) {
        uint32_t best = REACH;
        for (uint32_t other = 0; other < 2 * REACH; other++)
            best = counts[other] > counts[best] ? other : best;
        model->strides[i] = best - REACH;
        counts[best] = 0;
    }
}

/* Refines the model on a fresh sample of pairs. */
static void fit_to(Fit *fit, const Section *section, Stretch stretch, size_t n_pairs) {
    lay_track(&fit->track, &fit->model);
    t4_sample_pairs(fit, section, stretch, n_pairs < MAX_PAIRS ? n_pairs : MAX_PAIRS);
    for (size_t i = 0; i < fit->n_pairs; i++) t4_find_time(fit, &fit->pairs[i]);
    t4_refine(fit, 2);
    t4_find_range_unit(fit);
    t4_refine(fit, 6);
}

/* A few rings can leave the origin in doubt, which all of them settle. */
static void fit_closely(Fit *fit, const Section *section, size_t n_points) {
    Stretch all = {0, n_points};
    size_t n_pairs = 300 + n_points / 16;
    fit_to(fit, section, all, n_pairs);
    if (!fit->has_range_unit || fit->typical_miss.z > DOUBTFUL_MISS) {
        Model first = fit->model;
        double first_miss = fit->typical_miss.z;
        if (!t4_seed(fit, section, all) || fit->typical_miss.z > first_miss) fit->model = first;
        fit_to(fit, section, all, n_pairs);
    }
    t4_find_lags(fit);
    t4_find_jolts(fit);
    if (n_points >= FINE_TRACK_POINTS) {
        t4_double_knots(fit);
        t4_refine(fit, 4);
    }
}

/* Returns the points that the model of a seed turns out to explain, which may be none. */
static Section grow(Fit *fit, const Section *rest, Stretch seed) {
    fit_to(fit, rest, seed, SEED_PAIRS);
    Stretch probed = t4_probe(fit, rest, seed.end);
    /* In firing order a seed shows only the start of the track, which is then extended bit by bit. */
    for (size_t known = seed.end, round = 0; rest->n_lasers != 1 && probed.end > known && round < 8;
         round++) {
        fit_to(fit, rest, probed, SEED_PAIRS);
        known = probed.end + MARGIN_POINTS / 4;
        probed = t4_probe(fit, rest, probed.end);
    }
    if (probed.end - probed.begin < MIN_POINTS) return part_of(rest, 0, 0);
    size_t begin = probed.begin < MARGIN_POINTS ? 0 : probed.begin, n_points = probed.end - begin;
    Section section = part_of(rest, begin, rest->n_points);
    if (!section.n_lasers) {
        section.n_points =
            n_points + MARGIN_POINTS < section.n_points ? n_points + MARGIN_POINTS : section.n_points;
        t4_assign_lasers_by_model(fit, &section);
    }
    fit_closely(fit, &section, n_points);
    section.n_points = t4_trace(fit, &section, n_points);
    choose_floors(&fit->model, &section);
    choose_strides(&fit->model, &section);
    fit->model.far_noise = FLT_EPSILON / 2;
    fit->model.near_noise = FLT_EPSILON / 2 * length(fit->model.knots[fit->model.n_knots / 2].origin);
    return section;
}

/* Returns what a seed from `begin` on grows into, or an empty section. */
static Section try_seed(Fit *fit, const Section *rest, size_t begin, size_t n_failures) {
    /* In firing order it takes more points to see much of a turn. */
    size_t end = begin + ((size_t)SEED_POINTS << (n_failures + (rest->n_lasers == 1 ? 0u : 2u)) % 3);
    Stretch seed = {begin, end < rest->n_points ? end : rest->n_points};
    return t4_seed(fit, rest, seed) ? grow(fit, rest, seed) : part_of(rest, 0, 0);
}

/* The seeds lie further apart with each failure, so that hopeless points take little time. */
Section t4_fit_next(Fit *fit, const Section *rest, size_t *n_failures) {
    for (size_t begin = 0; begin + MIN_POINTS <= rest->n_points;
         begin += (size_t)SEED_POINTS / 2 << ++*n_failures / 4) {
        Section section = try_seed(fit, rest, begin, *n_failures);
        if (section.n_points < MIN_POINTS && !rest->n_lasers) { /* short rings can pass for firings */
            Section by_ring = *rest;
            t4_assign_one_laser(&by_ring);
            section = try_seed(fit, &by_ring, begin, *n_failures);
        }
        if (section.n_points >= MIN_POINTS) return section;
    }
    return part_of(rest, rest->n_points, rest->n_points);
}
