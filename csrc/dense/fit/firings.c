#include "firings.h"

#include "trace.h"

#define MIN_STRIDE 4
#define N_SAMPLES 15
#define N_EVENTS 24
#define WIDEST_OFFSET 1600 /* in ticks, of a laser's azimuth */

/* Firings by their time. A bucket is half a stride long, so it holds at most one. */
typedef struct {
    Fit *fit;
    struct Bucket *buckets;
    int32_t stride, n_buckets;
    double mean_stride, first_time, per_tick;
    double shifts[MAX_LASERS]; /* from the time of a firing to that of the laser's point */
} Timeline;

static int find_stride(Timeline *line) {
    uint32_t counts[MAX_STRIDE + 2] = {0};
    for (const Spot *spot = line->fit->spots; spot < line->fit->spots + line->fit->cloud.n_points; spot++)
        if (spot->ticks >= MIN_STRIDE && spot->ticks <= MAX_STRIDE) counts[spot->ticks]++;
    int32_t stride = 0;
    for (int32_t ticks = 0; ticks <= MAX_STRIDE; ticks++)
        stride = counts[ticks] > counts[stride] ? ticks : stride;
    /* Some lasers may fire twice as often as most. */
    if (counts[stride / 2] + counts[(stride + 1) / 2] * (uint32_t)(stride % 2) > counts[stride] / 24)
        stride /= 2;
    double sum = 0, count = 1e-9;
    for (int32_t ticks = stride - stride / 6; ticks <= stride + stride / 6 && ticks <= MAX_STRIDE; ticks++)
        sum += (double)ticks * counts[ticks], count += counts[ticks];
    line->stride = stride;
    line->mean_stride = sum / count;
    return stride >= MIN_STRIDE && count >= 1;
}

INLINE int32_t bucket_at(const Timeline *line, double time) {
    return (int32_t)at_least(at_most((time - line->first_time) * line->per_tick, line->n_buckets - 3), 2);
}

/* The bucket of the firing within `n_halves` of a stride of `time`, or NULL. */
INLINE struct Bucket *firing_near(const Timeline *line, double time, int n_halves) {
    struct Bucket *middle = line->buckets + bucket_at(line, time), *best = NULL;
    double least = 0.5 * n_halves * line->stride + 0.01;
    for (struct Bucket *bucket = middle - n_halves; bucket <= middle + n_halves; bucket++)
        if (magnitude(bucket->time - time) < least) least = magnitude(bucket->time - time), best = bucket;
    return best;
}

static int is_sharp(const Timeline *line, const Spot *spot) { return 6 * spot->blur < line->stride; }

typedef struct {
    const uint32_t *points;
    uint32_t size;
} Ring;

static Ring ring_of(const Fit *fit, uint32_t laser) {
    return (Ring){fit->by_laser + fit->laser_starts[laser],
                  fit->laser_starts[laser + 1] - fit->laser_starts[laser]};
}

/* The shift closest to `guess` that puts the laser's points on known firings. */
static double shift_near(const Timeline *line, Ring ring, double guess) {
    double misses[N_SAMPLES];
    size_t count = 0;
    for (size_t i = 0; i < 4 * N_SAMPLES && count < (i < 2 * N_SAMPLES ? N_SAMPLES : 5); i++) {
        const Spot *spot =
            &line->fit->spots[ring.points[sample_place(i * 13 % (4 * N_SAMPLES), 4 * N_SAMPLES, ring.size)]];
        const struct Bucket *bucket = spot->is_timed && (is_sharp(line, spot) || i >= 2 * N_SAMPLES)
                                          ? firing_near(line, spot->time - guess, 1)
                                          : NULL;
        if (bucket) misses[count++] = spot->time - guess - bucket->time;
    }
    return guess + medoid(misses, count, line->stride);
}

/* The motor wavers, so that now and then all lasers advance by a tick more or less. That shows which firing
 * is which. */
static double shift_by_events(const Timeline *line, Ring ring, int n_strides) {
    const Spot *events[N_EVENTS];
    size_t n_events = 0, n_seen = 0, hop = 1;
    for (uint32_t i = 0; i < ring.size; i++) {
        const Spot *spot = &line->fit->spots[ring.points[i]];
        if (spot->ticks == line->stride || 2 * spot->ticks <= line->stride ||
            2 * spot->ticks >= 3 * line->stride || n_seen++ % hop)
            continue;
        events[n_events++] = spot;
        if (n_events < N_EVENTS) continue;
        for (n_events = 0, hop *= 2; n_events < N_EVENTS / 2; n_events++)
            events[n_events] = events[2 * n_events];
    }
    const double nearby = shift_near(line, ring, 0);
    double most = -DBL_MAX, best = nearby;
    for (int step = -n_strides; step <= n_strides && n_events; step++) {
        double shift = nearby + step * line->mean_stride, score = -0.01 * magnitude(shift) / line->stride;
        for (size_t i = 0; i < n_events && score + (double)(n_events - i) > most; i++) {
            const struct Bucket *bucket = firing_near(line, events[i]->time - shift, 1);
            if (bucket && bucket->ticks) score += bucket->ticks == events[i]->ticks ? 1 : -0.3;
        }
        if (score > most) most = score, best = shift;
    }
    return best == nearby ? best : shift_near(line, ring, best);
}

/* In firing order, a point most often shares its firing with one just before it that has an earlier laser. */
static double shift_by_neighbours(const Timeline *line, Ring ring, uint32_t laser) {
    const Spot *spots = line->fit->spots;
    double shifts[N_SAMPLES];
    for (uint32_t reach = 2; reach < 1000; reach *= 8) {
        size_t count = 0;
        for (size_t i = 0; i < 4 * N_SAMPLES && count < N_SAMPLES; i++) {
            uint32_t point = ring.points[sample_place(i * 13 % (4 * N_SAMPLES), 4 * N_SAMPLES, ring.size)],
                     before = point;
            while (before && point - before < reach && spots[before].firing == NO_POINT &&
                   spots[before].laser <= laser)
                before--;
            if (spots[point].is_timed && spots[before].firing != NO_POINT)
                shifts[count++] = spots[point].time - line->buckets[spots[before].firing].time;
        }
        if (count) return shift_near(line, ring, medoid(shifts, count, 0));
    }
    return shift_near(line, ring, 0);
}

/* For now, a spot's firing is its bucket. A blurred spot starts a firing only where there clearly is none. */
static void add_laser(Timeline *line, Ring ring, double shift, int takes_blurred) {
    for (uint32_t i = 0; i < ring.size; i++) {
        Spot *spot = &line->fit->spots[ring.points[i]];
        if (!spot->is_timed || spot->firing != NO_POINT || !(takes_blurred || is_sharp(line, spot))) continue;
        const double time = spot->time - shift;
        struct Bucket *bucket = firing_near(line, time, 1);
        if (!bucket && (bucket = firing_near(line, time, 2)) &&
            magnitude(bucket->time - time) > (is_sharp(line, spot) ? 0.62 : 0.75) * line->stride)
            bucket = NULL;
        if (!bucket) {
            bucket = line->buckets + bucket_at(line, time);
            if (bucket->is_taken) continue;
            *bucket = (struct Bucket){(float)time, 1, 0, 0};
        }
        if (!bucket->ticks && 2 * spot->ticks > line->stride && 2 * spot->ticks < 3 * line->stride)
            bucket->ticks = spot->ticks;
        spot->firing = (uint32_t)(bucket - line->buckets);
    }
}

static void align_lasers(Timeline *line) {
    Fit *fit = line->fit;
    Sensor *sensor = fit->sensor;
    /* In motion the lags have shown where each laser points. */
    const int has_lags = metres_a_second(sensor) > 1;
    uint8_t is_done[MAX_LASERS] = {0};
    for (uint32_t i = 0; i < sensor->n_lasers; i++) {
        uint32_t laser = i;
        if (fit->cloud.layout == RING_BY_RING)
            for (uint32_t other = 0; other < sensor->n_lasers; other++)
                if (!is_done[other] &&
                    (is_done[laser] || ring_of(fit, other).size > ring_of(fit, laser).size))
                    laser = other;
        is_done[laser] = 1;
        const Ring ring = ring_of(fit, laser);
        double shift = i == 0 ? 0
                       : fit->cloud.layout != RING_BY_RING
                           ? shift_by_neighbours(line, ring, laser)
                           : shift_by_events(line, ring, (has_lags ? 100 : WIDEST_OFFSET) / line->stride + 1);
        add_laser(line, ring, shift, i == 0 || fit->cloud.layout != RING_BY_RING);
        sensor->lasers[laser].azimuth = (shift - sensor->lasers[laser].lag) / TURN;
        sensor->lasers[laser].lag = has_lags ? shift : 0;
        line->shifts[laser] = shift;
    }
    for (uint32_t laser = 0; laser < sensor->n_lasers; laser++)
        add_laser(line, ring_of(fit, laser), line->shifts[laser], 1);
}

/* Numbers the firings, with those between them that gave no sure point, and counts the strides to each. */
static int number_firings(Timeline *line) {
    Fit *fit = line->fit;
    double *times = fit->scratch.firings.times, beat = 0;
    int32_t *clock = fit->scratch.firings.clock;
    const uint32_t most = (uint32_t)min_size(MAX_FIRINGS, MAX_FIRINGS_PER_POINT * fit->cloud.n_points / 2);
    uint32_t count = 0;
    for (struct Bucket *bucket = line->buckets; bucket < line->buckets + line->n_buckets; bucket++) {
        if (!bucket->is_taken) continue;
        const double last = count ? times[count - 1] : bucket->time,
                     strides = count ? (bucket->time - beat) / line->mean_stride : 0;
        const int32_t n_strides = nearest_int(at_least(strides, 0)),
                      last_clock = count ? clock[count - 1] : 0, n_new = n_strides ? n_strides : 1;
        if (count + (uint32_t)n_new > most) return 0;
        for (int32_t i = 1; i <= n_new; i++)
            times[count] = last + (bucket->time - last) * i / n_new,
            clock[count++] = last_clock + (n_strides ? i : 0);
        /* One firing that is off the beat does not move it far. */
        beat = count == 1 || n_strides > 3
                   ? bucket->time
                   : beat + line->mean_stride * (n_strides + 0.3 * (strides - n_strides));
        bucket->firing = (int32_t)count - 1;
    }
    for (Spot *spot = fit->spots; spot < fit->spots + fit->cloud.n_points; spot++)
        if (spot->firing != NO_POINT) spot->firing = (uint32_t)line->buckets[spot->firing].firing;
    return (fit->sensor->n_firings = count) >= 8;
}

/* How a laser's count of ticks or of jolts differs from that of the firings. */
typedef struct {
    int32_t offset, last_miss, n_misses;
} Count;

/* A laser that misses by the same amount several times has lost count, and takes it up from the others. */
INLINE void check_count(Count *count, int32_t miss, int patience) {
    count->n_misses = miss == 0 ? 0 : miss == count->last_miss ? count->n_misses + 1 : 1;
    count->last_miss = miss;
    if (count->n_misses > patience) *count = (Count){count->offset + miss, 0, 0};
}

/* Each laser has added up its links, and a firing gets the sums that most of its lasers have. */
static void count_steps(const Timeline *line) {
    Fit *fit = line->fit;
    Sensor *sensor = fit->sensor;
    const double *times = fit->scratch.firings.times;
    Count counts[MAX_LASERS][2];
    for (uint32_t laser = 0; laser < sensor->n_lasers; laser++)
        counts[laser][0] = counts[laser][1] = (Count){nearest_int(line->shifts[laser]), 0, 1};
    Firing known = {.ticks = nearest_int(times[0])};
    double known_time = times[0];
    for (uint32_t number = 0; number < sensor->n_firings; number++) {
        const uint32_t *begin = fit->by_firing + fit->firing_starts[number],
                       *end = fit->by_firing + fit->firing_starts[number + 1];
        const double elapsed = times[number] - known_time;
        /* Votes by lasers that were right last time, and by all. */
        int32_t ticks[2], jolts = known.jolts + nearest_int(elapsed * sensor->jolts_per_time),
                          leads[3] = {0, 0, 0};
        ticks[0] = ticks[1] = known.ticks + nearest_int(elapsed);
        for (const uint32_t *point = begin; point < end; point++) {
            const Spot *spot = &fit->spots[*point];
            const Count *count = counts[spot->laser];
            const int32_t own = spot->all_ticks - count[0].offset;
            if (spot->ticks != NO_LINK && !count[0].n_misses) vote(&ticks[0], &leads[0], own);
            if (spot->ticks != NO_LINK || spot->blur == 0) vote(&ticks[1], &leads[1], own);
            if (spot->ticks != NO_LINK) vote(&jolts, &leads[2], spot->jolts - count[1].offset);
        }
        const Firing firing = sensor->firings[number] =
            (Firing){.ticks = ticks[2 * leads[0] < leads[1] || !leads[0]], .jolts = jolts};
        for (const uint32_t *point = begin; point < end; point++) {
            const Spot *spot = &fit->spots[*point];
            Count *count = counts[spot->laser];
            check_count(&count[0], spot->all_ticks - count[0].offset - firing.ticks,
                        spot->ticks == NO_LINK && spot->blur ? 0 : 3);
            check_count(&count[1], spot->jolts - count[1].offset - firing.jolts,
                        spot->ticks == NO_LINK ? 0 : 2);
            known = firing, known_time = times[number];
        }
    }
}

/* Velodyne's lasers each round their own azimuth. Where many links disagree with the firings like that, they
 * say how each point is nudged, long before the track could. */
static void find_nudges(const Timeline *line) {
    Fit *fit = line->fit;
    const Firing *firings = fit->sensor->firings;
    size_t n_links = 0, n_changes = 0;
    for (uint32_t laser = 0; laser < fit->sensor->n_lasers; laser++) {
        const Ring ring = ring_of(fit, laser);
        for (uint32_t begin = 0, end; begin < ring.size; begin = end) {
            /* A long gap may have lost count, so each stretch between such gaps is centred on its own. */
            int64_t sum = 0, count = 0;
            const Spot *last = NULL;
            for (end = begin; end < ring.size; end++) {
                Spot *spot = &fit->spots[ring.points[end]];
                if (spot->firing == NO_POINT) continue;
                if (last && spot->ticks == NO_LINK &&
                    (spot->blur || (fit->sensor->jolt != 0 && spot->time > last->time + 2000)))
                    break;
                spot->nudge = spot->all_ticks - firings[spot->firing].ticks;
                if (last && spot->ticks != NO_LINK && !spot->blur)
                    n_links++, n_changes += spot->nudge != last->nudge;
                sum += spot->nudge, count++, last = spot;
            }
            const int32_t mean = count ? nearest_int((double)sum / (double)count) : 0;
            for (uint32_t i = begin; i < end; i++) fit->spots[ring.points[i]].nudge -= mean;
        }
    }
    fit->has_nudges = n_changes > n_links / 16;
}

int32_t t4_find_firings(Fit *fit) {
    Timeline line = {.fit = fit, .buckets = fit->scratch.firings.buckets};
    if (!find_stride(&line)) return 0;
    const Sensor *sensor = fit->sensor;
    line.first_time = sensor->knots[0].time - TURN / 8;
    line.per_tick = 2. / line.stride;
    line.n_buckets = (int32_t)at_least(
        at_most((sensor->knots[sensor->n_knots - 1].time + TURN / 8 - line.first_time) * line.per_tick,
                MAX_BUCKETS),
        5);
    for (int32_t i = 0; i < line.n_buckets; i++) line.buckets[i] = (struct Bucket){FLT_MAX, 0, 0, 0};
    align_lasers(&line);
    if (!number_firings(&line)) return 0;
    t4_sort_by_firing(fit);
    count_steps(&line);
    find_nudges(&line);
    return line.stride;
}
