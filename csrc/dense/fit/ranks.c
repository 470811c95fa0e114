#include "ranks.h"

typedef uint32_t Counts[MAX_LASERS];

/* The place in the cycle at which `laser` is closest after those that it follows, and before those that
 * follow it. */
static uint32_t best_place(const Counts *n_times, const uint16_t *cycle, uint32_t size, uint32_t laser) {
    int64_t cost = 0, least = 0, n_before = 0, n_after = 0;
    for (uint32_t i = 0; i < size; i++)
        n_before += n_times[cycle[i]][laser], n_after += n_times[laser][cycle[i]];
    uint32_t best = 0;
    for (uint32_t i = 0; i < size; i++) {
        cost += n_before - n_after +
                (int64_t)size * ((int64_t)n_times[laser][cycle[i]] - n_times[cycle[i]][laser]);
        if (cost <= least) least = cost, best = i + 1;
    }
    return best;
}

/* Grows a cycle, each time by the laser that has most often been next to those in it. */
static void find_cycle(const Counts *n_times, uint32_t n_lasers, uint16_t *cycle) {
    int64_t ties[MAX_LASERS] = {0};
    for (uint32_t size = 0, laser = 0; size < n_lasers; size++) {
        for (uint32_t other = 0; other < n_lasers; other++) laser = ties[other] > ties[laser] ? other : laser;
        uint32_t place = best_place(n_times, cycle, size, laser);
        memmove(cycle + place + 1, cycle + place, (size - place) * sizeof *cycle);
        cycle[place] = (uint16_t)laser;
        ties[laser] = INT64_MIN / 2;
        for (uint32_t other = 0; other < n_lasers; other++)
            ties[other] += n_times[laser][other] + n_times[other][laser];
    }
    /* With all the others in place, each may find a better one. */
    for (uint32_t laser = 0; laser < n_lasers; laser++) {
        uint32_t place = 0;
        while (cycle[place] != laser) place++;
        memmove(cycle + place, cycle + place + 1, (n_lasers - 1 - place) * sizeof *cycle);
        place = best_place(n_times, cycle, n_lasers - 1, laser);
        memmove(cycle + place + 1, cycle + place, (n_lasers - 1 - place) * sizeof *cycle);
        cycle[place] = (uint16_t)laser;
    }
}

/* Within a firing, two lasers are always the same time apart. Returns the place in the cycle across which
 * that holds least often. */
static uint32_t find_first(Fit *fit, const uint16_t *places) {
    const uint32_t n_lasers = fit->sensor->n_lasers;
    int32_t n_crossing[2][MAX_LASERS + 1] = {
        {0}}; /* all and uneven ones, as differences from the place before */
    for (const Spot *spot = fit->spots + 1; spot < fit->spots + fit->cloud.n_points; spot++) {
        if (!spot->is_timed || !spot[-1].is_timed || spot->laser == spot[-1].laser) continue;
        float *usual = &fit->scratch.successions.gaps[spot[-1].laser][spot->laser],
              gap = spot->time - spot[-1].time;
        uint32_t from = places[spot[-1].laser], to = places[spot->laser];
        for (int i = 0; *usual != 0 && i <= (magnitude(gap - *usual) > 0.7); i++)
            n_crossing[i][from + 1]++, n_crossing[i][to + 1]--, n_crossing[i][0] += to < from;
        *usual = gap + 1e-9f;
    }
    double most = -1;
    uint32_t best = 0;
    for (int32_t place = 0, n_all = 0, n_uneven = 0; place < (int32_t)n_lasers; place++) {
        n_all += n_crossing[0][place], n_uneven += n_crossing[1][place];
        double share = (n_uneven + (place == places[fit->spots->laser]) * 0.5) / (n_all + 1);
        if (share > most) most = share, best = (uint32_t)place;
    }
    return best;
}

void t4_rank_lasers(Fit *fit) {
    const uint32_t n_lasers = fit->sensor->n_lasers;
    Counts *n_times = fit->scratch.successions.counts;
    for (uint32_t i = 0; i < n_lasers; i++) {
        memset(n_times[i], 0, n_lasers * sizeof **n_times);
        memset(fit->scratch.successions.gaps[i], 0, n_lasers * sizeof(float));
    }
    Spot *const end = fit->spots + fit->cloud.n_points;
    for (const Spot *spot = fit->spots + 1; spot < end; spot++) n_times[spot[-1].laser][spot->laser]++;
    uint16_t cycle[MAX_LASERS], ranks[MAX_LASERS];
    find_cycle((const Counts *)n_times, n_lasers, cycle);
    for (uint16_t place = 0; place < n_lasers; place++) ranks[cycle[place]] = place;
    const uint32_t first = find_first(fit, ranks);
    Laser lasers[MAX_LASERS];
    for (uint32_t i = 0; i < n_lasers; i++)
        lasers[ranks[i] = (uint16_t)((ranks[i] + n_lasers - first) % n_lasers)] = fit->sensor->lasers[i];
    memcpy(fit->sensor->lasers, lasers, n_lasers * sizeof *lasers);
    for (Spot *spot = fit->spots; spot < end; spot++) spot->laser = ranks[spot->laser];
}
