/* A rough track of two knots, from nothing but points. */
#pragma once

#include "sight.h"

#define TIME_MARGIN                                                                                          \
    (TURN / 5) /* by which a scan may start before the first knot, or end after the second                   \
                */

typedef struct {
    uint32_t begin, end;
} Stretch;

/* Fits the sensor of most of the points in `seed`, and returns roughly where in the cloud that holds. */
Stretch t4_seed(Fit *fit, Stretch seed);

/* From the nearest place on the track to the point. */
INLINE Vec off_track(const Fit *fit, uint32_t point) {
    const Knot *knots = fit->sensor->knots;
    const Vec path = sub(knots[1].origin, knots[0].origin),
              arm = sub(point_at(&fit->cloud, point), knots[0].origin);
    return add_scaled(arm, -at_most(at_least(dot(arm, path) / dot(path, path), 0), 1), path);
}

/* A missing return may be stored as the sensor's own place. */
INLINE int is_return(const Fit *fit, uint32_t point) {
    const Vec off = off_track(fit, point);
    return is_usable(point_at(&fit->cloud, point)) && dot(off, off) > 0.04 * 0.04;
}

/* Close to the track, a point can be seen at several times. Returns how far apart guesses have to be to find
 * all. */
double t4_guess_gap(const Fit *fit, uint32_t point);

/* Tells whether the elevations of two successive points agree as well as those of this sensor should. */
INLINE int is_level(const Fit *fit, const Sight *first, const Sight *second) {
    /* Until the lasers' lags are known, the origin is a few centimetres off. */
    double tolerance = at_least(1e-3, at_most(6 * fit->noise[ADJACENT].z, 1e-2)) + 0.002 * second->per_range;
    return magnitude(elevation_miss(first, second)) < tolerance * reach_of(first, second);
}

/* Finds the stretch with the best sum of verdicts, as they come in. */
typedef struct {
    Stretch best;
    uint32_t start;
    long score, best_score;
} Tally;

INLINE void count_verdict(Tally *tally, int verdict, uint32_t next_point) {
    tally->score += verdict;
    if (tally->score < 0) {
        tally->score = 0;
        tally->start = next_point;
    } else if (tally->score && tally->score >= tally->best_score) {
        tally->best_score = tally->score;
        tally->best = (Stretch){tally->start, next_point};
    }
}
