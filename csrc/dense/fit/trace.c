/* Following a model through the points: how far it holds, and each point's step. */
#include "trace.h"
#include "lags.h"
#include "lasers.h"
#include "pairs.h"
#include "sight.h"

#define MIN_RANGE 0.02           /* a missing return may be stored as the sensor's own place */
#define PROBE_GAP 131            /* prime, so as to meet every laser */
#define MAX_BARREN_POINTS 100000 /* or many short sections would each look at all the rest of the frame */

static int repeats(const Section *section, size_t point) {
    const uint8_t *row = section->rows + 4 * section->n_columns * point;
    return !memcmp(row, row - 4 * section->n_columns, 12);
}

void t4_mark_strays(Section *section) {
    if (!section->n_lasers) t4_assign_one_laser(section);
    for (size_t point = 0; point < section->n_points; point++)
        section->steps[point] = (Step){.type = point && repeats(section, point) ? REPEATS : STRAYS,
                                       .laser = section->lasers[point]};
}

/* A loose test, since a restart costs more than a large miss. */
static int continues(const Sight *last, const Sight *sight) {
    return sight->time >= 1 && sight->time <= END_TIME &&
           magnitude(sight->rise - last->rise) < 5e-4 + 2e-3 / at_most(sight->range, last->range);
}

/* A strict test, which the points of another sensor fail. */
static int fits(const Fit *fit, const Sight *first, const Sight *second, const Link *link) {
    double tolerance = at_least(2e-3, at_most(20 * fit->typical_miss.z, 1e-2));
    double move =
        magnitude(second->range - first->range) + magnitude(link->ticks) * second->radius * TICK_RADIANS;
    return magnitude(link->miss.z) < tolerance * (move + 0.003 * second->range);
}

static uint16_t wrapped(double ticks) { return (uint16_t)((nearest_int(ticks) % TURN + TURN) % TURN); }

/* Where a laser was last seen. */
typedef struct {
    Sight sight;
    double lag, stride;
    int has_started;
} Trail;

static Step restart(const Fit *fit, const Section *section, size_t point, Trail *trail) {
    Pair pair;
    t4_make_pair(&pair, section, point);
    t4_find_time(fit, &pair);
    Sight sight = t4_sight(&fit->track, pair.first, pair.time, 0);
    double lag = t4_lag_at(fit, sight.rise);
    sight = t4_sight(&fit->track, pair.first, pair.time - lag, lag);
    if (!(sight.range >= MIN_RANGE && sight.time >= 0 && sight.time <= END_TIME))
        return (Step){.type = STRAYS};
    *trail = (Trail){sight, lag, trail->stride, 1};
    return (Step){.type = RESTARTS,
                  .ticks = nearest_int(sight.time),
                  .range = nearest_int(sight.range / fit->model.range_unit),
                  .azimuth = wrapped(sight.time + lag),
                  .elevation = wrapped(t4_atan2(sight.rise, sight.radius / sight.range) / TICK_RADIANS)};
}

/* Finds the step to a point, and returns what that says for the model: 1, 0 or -1. */
static int step_to(const Fit *fit, const Section *section, size_t point, Trail *trail) {
    Step *step = &section->steps[point];
    Vec position = point_at(section, point);
    *step = (Step){.type = STRAYS};
    if (!t4_is_usable(position)) return 0;
    if (!trail->has_started) {
        *step = restart(fit, section, point, trail);
        return 0;
    }
    Sight sight = t4_sight(&fit->track, position, trail->sight.time + trail->stride, trail->lag);
    if (sight.range < MIN_RANGE) return 0;
    if (!continues(&trail->sight, &sight))
        sight = t4_sight(&fit->track, position, sight.time + (sight.time < END_TIME / 2 ? TURN : -TURN),
                         trail->lag);
    if (!continues(&trail->sight, &sight)) {
        *step = restart(fit, section, point, trail);
        return -1;
    }
    Link link = t4_link(fit, &trail->sight, &sight);
    int verdict = fits(fit, &trail->sight, &sight, &link) ? 1 : -1;
    *step = (Step){.type = FOLLOWS,
                   .ticks = nearest_int(link.ticks),
                   .range = nearest_int(link.units),
                   .jolts = nearest_int(link.jolts)};
    trail->sight = sight;
    trail->stride = magnitude(link.ticks) < TURN / 100 ? link.ticks : trail->stride;
    return verdict;
}

/* Finds the stretch with the best sum of verdicts, as they come in. */
typedef struct {
    Stretch best;
    size_t start;
    long score, best_score;
} Tally;

static void count_verdict(Tally *tally, int verdict, size_t next_point) {
    tally->score += verdict;
    if (tally->score < 0) {
        tally->score = 0;
        tally->start = next_point;
    } else if (tally->score && tally->score >= tally->best_score) {
        tally->best_score = tally->score;
        tally->best = (Stretch){tally->start, next_point};
    }
}

/* Tells whether to give up at `point`, since the score has fallen by `drop` or has long stayed down. */
static int is_over(const Tally *tally, size_t point, long drop) {
    return tally->score <= tally->best_score - drop || point > tally->best.end + MAX_BARREN_POINTS;
}

Stretch t4_probe(const Fit *fit, const Section *section, size_t sure) {
    Tally tally = {.score = 0};
    for (size_t point = 0; point < section->n_points && (point < sure || !is_over(&tally, point, 12));
         point += PROBE_GAP) {
        Pair pair;
        if (t4_make_pair(&pair, section, point)) {
            t4_find_time(fit, &pair);
            Sight first = t4_sight(&fit->track, pair.first, pair.time, 0);
            Sight second = t4_sight(&fit->track, pair.second, pair.time, 0);
            Link link = t4_link(fit, &first, &second);
            if (second.range > MIN_RANGE)
                count_verdict(&tally, fits(fit, &first, &second, &link) ? 1 : -1, point + 1);
        }
    }
    return tally.best;
}

size_t t4_trace(const Fit *fit, const Section *section, size_t sure) {
    Trail trails[MAX_LASERS];
    for (uint32_t laser = 0; laser < section->n_lasers; laser++) trails[laser] = (Trail){.has_started = 0};
    Tally tally = {.score = 0};
    for (size_t point = 0; point < section->n_points && (point < sure || !is_over(&tally, point, 300));
         point++) {
        int verdict = 0;
        if (point && repeats(section, point)) section->steps[point] = (Step){.type = REPEATS};
        else verdict = step_to(fit, section, point, &trails[section->lasers[point]]);
        section->steps[point].laser = section->lasers[point];
        count_verdict(&tally, verdict, point + 1);
    }
    return tally.best.end;
}
