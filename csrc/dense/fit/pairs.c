/* Choosing pairs among the points. */
#include "pairs.h"

#define MAX_METRES 1e4
#define MAX_LASER_GAP 1024
#define MIN_FIRING_POINTS 12
#define MAX_FIRING_POINTS 272
#define N_ORDER_SAMPLES 64

int t4_is_usable(Vec point) {
    double square = dot(point, point);
    return square > 0 && square < MAX_METRES * MAX_METRES;
}

/* The nearest other point among those `from` to `to` places later, and the square of its distance. */
static size_t nearest_among(const Section *section, size_t point, size_t from, size_t to, double *square) {
    size_t best = point;
    *square = DBL_MAX;
    for (size_t next = point + from; next < section->n_points && next < point + to; next++) {
        Vec move = sub(point_at(section, next), point_at(section, point));
        if (dot(move, move) > 0 && dot(move, move) < *square) *square = dot(move, move), best = next;
    }
    return best;
}

/* Ring by ring, later points only get further away. In firing order, the next firing comes close again. */
int t4_is_in_firing_order(const Section *frame) {
    int votes = 0;
    for (size_t i = 0; i < N_ORDER_SAMPLES; i++) {
        size_t point = i * frame->n_points / N_ORDER_SAMPLES;
        double soon, later;
        nearest_among(frame, point, 1, MIN_FIRING_POINTS, &soon);
        nearest_among(frame, point, MIN_FIRING_POINTS, MAX_FIRING_POINTS, &later);
        votes += later / 6 < soon ? 1 : -1;
    }
    return votes > 0;
}

size_t t4_next_of_laser(const Section *section, size_t point) {
    if (!section->n_lasers) /* a guess that is right often enough to seed a model */
        return nearest_among(section, point, MIN_FIRING_POINTS, MAX_FIRING_POINTS, &(double){0});
    for (size_t next = point + 1; next < section->n_points && next < point + MAX_LASER_GAP; next++) {
        if (section->lasers[next] == section->lasers[point]) {
            Vec move = sub(point_at(section, next), point_at(section, point));
            if (dot(move, move) > 0 && t4_is_usable(point_at(section, next))) return next;
        }
    }
    return point;
}

int t4_make_pair(Pair *pair, const Section *section, size_t point) {
    size_t next = t4_next_of_laser(section, point);
    Vec first = point_at(section, point), second = point_at(section, next);
    *pair = (Pair){first, second, END_TIME / 2, 0, length(sub(second, first)) + 0.003 * length(second)};
    return next != point && t4_is_usable(first);
}

void t4_sample_pairs(Fit *fit, const Section *section, Stretch stretch, size_t count) {
    size_t n_points = stretch.end - stretch.begin;
    count = count < n_points ? count : n_points;
    fit->n_pairs = 0;
    for (size_t i = 0; i < count; i++) {
        /* Evenly spaced points could all fall on one laser. */
        size_t point = stretch.begin + i * n_points / count + (i * 2654435761u >> 8) % (n_points / count);
        fit->n_pairs += (size_t)t4_make_pair(&fit->pairs[fit->n_pairs], section, point);
    }
}
