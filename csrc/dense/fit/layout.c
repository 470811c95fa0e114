#include "layout.h"

#define MIN_FIRING_POINTS 12
#define MAX_FIRING_POINTS 272
#define N_SAMPLES 64

/* The nearest other point among those `from` to `to` places later, and the square of its distance. */
static uint32_t nearest_among(const Cloud *cloud, uint32_t point, uint32_t from, uint32_t to, double *least) {
    const Vec here = point_at(cloud, point);
    uint32_t best = NO_POINT;
    *least = DBL_MAX;
    for (uint32_t next = point + from; next < cloud->n_points && next < point + to; next++) {
        Vec move = sub(point_at(cloud, next), here);
        if (dot(move, move) < *least && dot(move, move) > 0) *least = dot(move, move), best = next;
    }
    return best;
}

static int has_same_elevation(Vec a, Vec b) {
    double mine = a.z * magnitude(a.z) * dot(b, b), theirs = b.z * magnitude(b.z) * dot(a, a);
    return magnitude(mine - theirs) <= 2e-6 * magnitude(mine);
}

uint32_t t4_next_of_laser(const Cloud *cloud, uint32_t point) {
    if (cloud->layout == BY_NEARNESS)
        return nearest_among(cloud, point, MIN_FIRING_POINTS, MAX_FIRING_POINTS, &(double){0});
    const Vec here = point_at(cloud, point);
    const uint32_t reach = cloud->layout == RING_BY_RING ? 4 : 2 * MAX_FIRING_POINTS;
    for (uint32_t next = point + 1; next < cloud->n_points && next < point + reach; next++) {
        if (cloud->layout == BY_RING_COLUMN &&
            bits_at(cloud, next, RING_COLUMN) != bits_at(cloud, point, RING_COLUMN))
            continue;
        Vec there = point_at(cloud, next), move = sub(there, here);
        if (cloud->layout == BY_ELEVATION && !has_same_elevation(here, there)) continue;
        if (dot(move, move) > 0 && is_usable(there)) return next;
    }
    return NO_POINT;
}

int t4_count_ring_changes(const Cloud *cloud) {
    int n_changes = 0;
    for (size_t i = 0; i < N_SAMPLES && cloud->n_columns > RING_COLUMN; i++) {
        size_t point = sample_place(i, N_SAMPLES, cloud->n_points - 1);
        n_changes += bits_at(cloud, point, RING_COLUMN) != bits_at(cloud, point + 1, RING_COLUMN);
    }
    return n_changes;
}

Layout t4_guess_layout(const Cloud *cloud) {
    Cloud by_elevation = *cloud;
    by_elevation.layout = BY_ELEVATION;
    int n_rings = 0, n_interleaved = 0, n_returning = 0;
    for (size_t i = 0; i < N_SAMPLES; i++)
        n_rings += ring_at(cloud, sample_place(i, N_SAMPLES, cloud->n_points)) != NO_LASER;
    if (n_rings == N_SAMPLES && t4_count_ring_changes(cloud) > N_SAMPLES / 4) return BY_RING_COLUMN;
    if (n_rings == N_SAMPLES && ring_at(cloud, cloud->n_points - 1) >= ring_at(cloud, 0) + 3)
        return RING_BY_RING;
    for (size_t i = 0; i < N_SAMPLES; i++) {
        uint32_t point = (uint32_t)sample_place(i, N_SAMPLES, cloud->n_points),
                 next = t4_next_of_laser(&by_elevation, point);
        n_interleaved += next != NO_POINT && next > point + 3;
        /* Ring by ring, later points only get further away. In firing order, the next firing comes close
         * again. */
        double soon, later;
        nearest_among(cloud, point, 1, MIN_FIRING_POINTS, &soon);
        nearest_among(cloud, point, MIN_FIRING_POINTS, MAX_FIRING_POINTS, &later);
        n_returning += later / 6 < soon;
    }
    return n_interleaved > N_SAMPLES / 2 ? BY_ELEVATION
           : n_returning > N_SAMPLES / 2 ? BY_NEARNESS
                                         : RING_BY_RING;
}
