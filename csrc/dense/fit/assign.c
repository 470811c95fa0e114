#include "assign.h"

#include <stdlib.h>

#include "misses.h"

#define SMALL_NUDGES 1.0 /* the mean sizes in ticks that part the styles */
#define LARGE_NUDGES 2.5
#define STRAY_MISS 0.1 /* in metres */

typedef struct {
    const Fit *fit;
    Vec point;
    Miss miss; /* the best so far */
    double price;
    uint32_t laser, firing;
    long n_tries_left; /* so that points which fit nowhere take little time */
} Search;

static int is_found(const Search *search) { return search->price < 30 * GOOD_SIZE; }

static double nudge_price(const Fit *fit, const Miss *miss) {
    return 1 + miss->nudge * miss->nudge * (fit->has_nudges ? 0.05 : 1);
}

static int try_firing(Search *search, uint32_t laser, uint32_t firing) {
    if (firing >= search->fit->sensor->n_firings || laser >= search->fit->sensor->n_lasers) return 0;
    Miss miss;
    measure_miss(&miss, search->fit, search->point, laser, firing, 1);
    const double price = (miss.size + 4) * nudge_price(search->fit, &miss);
    if (price < search->price)
        search->miss = miss, search->price = price, search->laser = laser, search->firing = firing;
    search->n_tries_left -= 10;
    return is_found(search);
}

/* How far the point is to the side of the laser's beam at a firing, and how far `ahead` along it. */
INLINE double side_miss(const Search *search, uint32_t laser, uint32_t firing, double *ahead) {
    const Head *head = &search->fit->beams->heads[firing];
    const Vec side = search->fit->rays[laser].y,
              arm = sub(search->point,
                        add_scaled(head->origin, search->fit->sensor->lasers[laser].lag, head->velocity));
    const double x = dot(arm, head->x), y = dot(arm, head->y);
    *ahead = x * side.y - y * side.x;
    return x * side.x + y * side.y - search->fit->sensor->lasers[laser].start.y;
}

/* Tries each firing from `begin` to `end` at which the beam passes the point, or comes closest to it. */
static int sweep_firings(Search *search, uint32_t laser, uint32_t begin, uint32_t end) {
    double before = DBL_MAX, last = DBL_MAX, ahead = 0, last_ahead = 0;
    end = (uint32_t)min_size(end, search->fit->sensor->n_firings);
    for (uint32_t firing = begin; firing <= end && search->n_tries_left-- > 0; firing++) {
        const double now = firing < end ? magnitude(side_miss(search, laser, firing, &ahead)) : DBL_MAX;
        if (firing > begin && last <= before && last < now && last < 0.01 * last_ahead + 0.002) {
            if (try_firing(search, laser, firing - 1)) return 1;
            /* Where the motion cancels the spin, the beam stays on the point for several firings. */
            for (uint32_t i = 1; at_most(now, before) < 3e-4 && i < 12; i++)
                if (try_firing(search, laser, firing - 1 + i) || try_firing(search, laser, firing - 1 - i))
                    return 1;
        }
        before = last, last = now, last_ahead = ahead;
    }
    return 0;
}

/* A point of a ring comes soon after the one before it, or starts the next ring. */
static void search_ring(Search *search, const Spot *spot, const Spot *before) {
    const uint32_t next = before->laser + 1u;
    if (try_firing(search, before->laser, before->firing + 1) ||
        sweep_firings(search, before->laser, before->firing - (before->firing > 0), MAX_FIRINGS))
        return;
    if (spot->laser != before->laser && sweep_firings(search, spot->laser, 0, MAX_FIRINGS)) return;
    if (next != spot->laser && next < search->fit->sensor->n_lasers)
        sweep_firings(search, next, 0, MAX_FIRINGS);
}

static void search_firing(Search *search, const Spot *spot, const Spot *before) {
    const Fit *fit = search->fit;
    const uint32_t firing = before->firing, n_lasers = fit->sensor->n_lasers;
    if (sweep_firings(search, spot->laser, firing - (uint32_t)min_size(firing, 3), firing + 4) ||
        fit->cloud.layout == BY_RING_COLUMN)
        return;
    const Head *head = &fit->beams->heads[firing];
    const Vec arm = sub(search->point, head->origin);
    const double range = length(arm), height = dot(arm, head->z);
    search->n_tries_left -= n_lasers;
    for (uint32_t laser = 0; laser < n_lasers; laser++)
        if (magnitude(fit->rays[laser].x.z * range + fit->beams->beams[laser].start.z - height) <
                0.003 + 3e-4 * range &&
            sweep_firings(search, laser, firing - (uint32_t)min_size(firing, 40), firing + 40))
            return;
}

/* Where a point that fits nowhere disturbs the order least. */
static uint32_t likely_firing(const Fit *fit, const Spot *spot, const Spot *before) {
    if (fit->cloud.layout == RING_BY_RING) return spot->laser == before->laser ? before->firing : 0;
    if (spot->laser >= before->laser) return before->firing;
    for (const Spot *next = spot + 1; next < fit->spots + fit->cloud.n_points && next->laser > next[-1].laser;
         next++)
        if (next->firing != NO_POINT) return next->firing;
    return (uint32_t)min_size(before->firing + 1, fit->sensor->n_firings - 1);
}

static int is_home(const Fit *fit, const Spot *spot, const Spot *before, Vec point) {
    return length(sub(point, fit->beams->heads[likely_firing(fit, spot, before)].origin)) < 0.005;
}

static Shot shot_of(const Miss *miss, uint32_t firing) {
    return (Shot){firing, nearest_int(miss->units), (int32_t)miss->nudge,
                  FOLLOWS + (miss->jolt > 0   ? 1u
                             : miss->jolt < 0 ? 2
                                              : 0)};
}

static int is_near(const Search *search) {
    return search->price < DBL_MAX && dot(search->miss.miss, search->miss.miss) < STRAY_MISS * STRAY_MISS &&
           magnitude(search->miss.nudge) < 200;
}

/* Moves each firing to the middle of its nudges, and gives it a style by how large they then are. */
static void choose_styles(Fit *fit, Shot *shots) {
    Sensor *sensor = fit->sensor;
    NudgeSums *sums = memset(fit->scratch.nudges, 0, sensor->n_firings * sizeof *sums);
    Shot *const end = shots + fit->cloud.n_points;
    sensor->has_nudges = 0;
    for (const Shot *shot = shots; shot < end; shot++) sensor->has_nudges |= shot->nudge != 0;
    if (!sensor->has_nudges) return;
    for (const Shot *shot = shots; shot < end; shot++)
        if (shot->kind < IS_HOME)
            sums[shot->firing].count++, sums[shot->firing].sum += shot->nudge,
                sums[shot->firing].n_nudged += shot->nudge != 0;
    for (uint32_t i = 0; i < sensor->n_firings; i++) {
        const int32_t mean = sums[i].sum =
            2 * sums[i].n_nudged > sums[i].count ? nearest_int(sums[i].sum / (double)sums[i].count) : 0;
        sensor->firings[i].ticks += mean;
        sensor->firings[i].time += mean * (int32_t)sensor->time_per_tick;
    }
    for (Shot *shot = shots; shot < end; shot++)
        if (shot->kind < IS_HOME)
            shot->nudge -= sums[shot->firing].sum, sums[shot->firing].size += abs(shot->nudge);
    for (uint32_t i = 0; i < sensor->n_firings; i++) {
        const double size = sums[i].size / at_least(sums[i].count, 1);
        sensor->firings[i].style = size == 0 ? 0 : size < SMALL_NUDGES ? 1 : size < LARGE_NUDGES ? 2 : 3;
    }
}

WIDE void t4_assign_points(Fit *fit, Shot *shots) {
    t4_lay_rays(fit);
    Search search = {.fit = fit, .n_tries_left = 20000};
    Spot before = {.laser = 0, .firing = 0};
    size_t end = 0;
    long lead = 0;
    const uint8_t *home = NULL;
    for (size_t point = 0; point < fit->cloud.n_points; point++) {
        Spot *spot = &fit->spots[point];
        search.point = point_at(&fit->cloud, point);
        search.price = DBL_MAX;
        search.n_tries_left += 12;
        const int is_real = is_usable(search.point);
        if (is_real && spot->firing == NO_POINT && is_home(fit, spot, &before, search.point)) {
            const uint8_t *row = fit->cloud.rows + 4 * fit->cloud.n_columns * point;
            const int is_copy = home && fit->cloud.layout != RING_BY_RING && !memcmp(row, home, 12);
            shots[point] = (Shot){.firing = spot->firing = likely_firing(fit, spot, &before),
                                  .kind = is_copy ? COPIES : IS_HOME};
            home = row, before = *spot;
            if (lead >= 0) end = point + 1;
            continue;
        }
        if (is_real && spot->firing != NO_POINT) {
            measure_miss(&search.miss, fit, search.point, search.laser = spot->laser,
                         search.firing = spot->firing, 1);
            search.price = (search.miss.size + 4) * nudge_price(fit, &search.miss);
        }
        if (is_real && !is_found(&search)) {
            const uint32_t likely = likely_firing(fit, spot, &before);
            if (spot->firing == NO_POINT) try_firing(&search, spot->laser, likely);
            /* Another place has to be much better than the one that keeps the order. */
            search.price = is_near(&search)
                               ? at_least(search.price / 100, at_most(search.price, 30 * GOOD_SIZE))
                               : DBL_MAX;
            if (!is_found(&search) && search.n_tries_left > 0)
                (fit->cloud.layout == RING_BY_RING ? search_ring : search_firing)(&search, spot, &before);
        }
        if (is_near(&search)) {
            spot->laser = (uint16_t)search.laser;
            shots[point] = shot_of(&search.miss, spot->firing = search.firing);
        } else {
            shots[point] = (Shot){.firing = spot->firing = likely_firing(fit, spot, &before), .kind = STRAYS};
        }
        /* Ring by ring, the lasers have to come in order. */
        if (fit->cloud.layout == RING_BY_RING && spot->laser < before.laser) {
            spot->laser = before.laser;
            shots[point] = (Shot){.firing = spot->firing = before.firing, .kind = STRAYS};
        }
        before = *spot;
        const int is_good = shots[point].kind != STRAYS && search.miss.size < 1e5;
        lead += is_good ? 1 : -is_real;
        if (lead >= 0) lead = 0, end = point + 1;
    }
    fit->cloud.n_points = end;
    choose_styles(fit, shots);
}
