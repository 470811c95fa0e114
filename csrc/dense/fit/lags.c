/* Finding each laser's lag. Lasers that fire together point in different directions, and so reach one
 * azimuth at different times, when the vehicle is in different places. */
#include "lags.h"
#include "refine.h"

#define SAME_RISE 7e-4

static size_t lag_number(const Fit *fit, double rise) {
    size_t best = fit->n_lags;
    double least = SAME_RISE;
    for (size_t i = 0; i < fit->n_lags; i++)
        if (magnitude(fit->lags[i].rise - rise) < least)
            least = magnitude(fit->lags[i].rise - rise), best = i;
    return best;
}

double t4_lag_at(const Fit *fit, double rise) {
    size_t number = lag_number(fit, rise);
    return number < fit->n_lags ? fit->lags[number].ticks : 0;
}

/* One Gauss-Newton step for the lag of each elevation. */
static void improve_lags(Fit *fit) {
    const double usual_lag = 300;
    double normals[MAX_LASERS] = {0}, gradients[MAX_LASERS] = {0};
    size_t numbers[MAX_PAIRS];
    for (size_t i = 0; i < fit->n_pairs; i++) {
        const Sight *first = &fit->seen[i].first, *second = &fit->seen[i].second;
        size_t number = numbers[i] = lag_number(fit, first->rise);
        if (number == MAX_LASERS) continue;
        if (number == fit->n_lags) {
            fit->lags[fit->n_lags].rise = first->rise;
            fit->lags[fit->n_lags++].ticks = fit->pairs[i].lag;
        }
        for (int axis = 0; axis < 3; axis++) {
            double factor =
                -gain_per_tick(first, second, axis) * first->radius * TICK_RADIANS / first->sweep.y;
            double weight = weight_of(fit, &fit->pairs[i], &fit->seen[i].link, axis);
            double miss =
                part(fit->seen[i].link.miss, axis) + factor * (fit->pairs[i].lag - fit->lags[number].ticks);
            normals[number] += weight * factor * factor;
            gradients[number] += weight * factor * miss;
        }
    }
    for (size_t number = 0; number < fit->n_lags; number++) {
        double *ticks = &fit->lags[number].ticks, prior = 1 / (usual_lag * usual_lag);
        *ticks =
            within(*ticks + (gradients[number] - *ticks * prior) / (normals[number] + prior), START_TIME / 2);
    }
    for (size_t i = 0; i < fit->n_pairs; i++) {
        double lag = numbers[i] < MAX_LASERS ? fit->lags[numbers[i]].ticks : 0;
        fit->pairs[i].time += fit->pairs[i].lag - lag;
        fit->pairs[i].lag = lag;
    }
}

void t4_find_lags(Fit *fit) {
    double before = t4_observe(fit);
    for (int round = 0; round < 8; round++) {
        improve_lags(fit);
        double bits = t4_observe(fit);
        if (bits > before - 0.15) break;
        t4_improve(fit);
        before = bits;
        t4_observe(fit);
    }
}
