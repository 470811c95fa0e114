#include "trace.h"

#include "layout.h"

#define GIVE_UP_SCORE 100
#define MIN_LASER_POINTS 3

typedef struct {
    const Fit *fit;
    double speed;               /* in metres per tick */
    double base_blur, lag_blur; /* of elevations, in sines and in metres */
    uint32_t n_lasers;
    /* Only in firing order: */
    float rises[MAX_LASERS], weights[MAX_LASERS];
    uint16_t after[MAX_LASERS], laser_of_ring[MAX_LASERS];
    Sight latest[MAX_LASERS];
} Tracer;

static void see(Sight *sight, const Tracer *tracer, uint32_t point, double time) {
    t4_see(sight, tracer->fit, tracer->fit->sensor->lasers, point_at(&tracer->fit->cloud, point), time);
}

/* Glances at the points from `point` on, which are expected `stride` apart from `time` on. */
static void glance_from(Sight *sights, const Tracer *tracer, uint32_t point, double time, double stride) {
    uint32_t points[N_GLANCED];
    float times[N_GLANCED];
    for (uint32_t i = 0; i < N_GLANCED; i++)
        points[i] = (uint32_t)min_size(point + i, tracer->fit->cloud.n_points - 1),
        times[i] = (float)(time + (i + 1) * stride);
    t4_glance(sights, tracer->fit, tracer->fit->sensor->lasers, points, times);
}

/* How far apart two elevations of one laser may seem, with the origin off by its lag. */
static double blur_of(const Tracer *tracer, double rise, double per_range) {
    return tracer->base_blur + tracer->lag_blur * (0.06 + magnitude(rise)) * per_range;
}

/* A loose test, since a wrong end of a laser costs more than a large miss. */
INLINE int continues(const Tracer *tracer, const Sight *last, const Sight *sight, double first_time) {
    double elapsed = sight->time - last->time, nearer = at_least(last->per_range, sight->per_range);
    double change = magnitude(sight->per_range - last->per_range) +
                    nearer * at_most(magnitude(elapsed) * TICK_RADIANS + 0.02, 2);
    return elapsed > -100 - 300 / TICK_RADIANS * tracer->lag_blur * nearer * (tracer->speed * nearer) &&
           sight->time < first_time + 1.05 * TURN &&
           magnitude(sight->rise - last->rise) < blur_of(tracer, sight->rise, change);
}

static int find_continuation(Sight *sight, const Tracer *tracer, const Sight *last, uint32_t point,
                             double first_time) {
    see(sight, tracer, point, last->time);
    if (continues(tracer, last, sight, first_time)) return 1;
    for (double gap = t4_guess_gap(tracer->fit, point), time = last->time + gap / 2;
         time < TURN + TIME_MARGIN; time += gap) {
        see(sight, tracer, point, time);
        if (sight->time < TURN + TIME_MARGIN && continues(tracer, last, sight, first_time)) return 1;
    }
    return 0;
}

/* A ring starts at the earliest time at which its first few points are level. Returns 0 if there is none. */
static int find_start(Sight *best, const Tracer *tracer, uint32_t point) {
    const Cloud *cloud = &tracer->fit->cloud;
    double least = DBL_MAX, tried = DBL_MAX;
    for (double gap = t4_guess_gap(tracer->fit, point), time = -TURN / 24; time < TURN + TIME_MARGIN;
         time += gap) {
        Sight first, later;
        see(&first, tracer, point, time);
        if (!first.is_sure || first.time < -TIME_MARGIN || first.time > TURN + TIME_MARGIN ||
            magnitude(first.time - tried) < 100)
            continue;
        double bits = (tried = first.time) * (3. / TURN);
        later = first;
        for (uint32_t next = point + 1; next < point + 20 && next < cloud->n_points; next += next - point) {
            see(&later, tracer, next, later.time);
            bits += rough_log2(magnitude(elevation_miss(&first, &later)) / reach_of(&first, &later) +
                               tracer->fit->noise[ADJACENT].z + 1e-5);
        }
        if (bits < least) least = bits, *best = first;
    }
    return least < DBL_MAX;
}

static uint32_t trace_rings(Tracer *tracer, Spot *spots, uint32_t sure) {
    const Cloud *cloud = &tracer->fit->cloud;
    const int has_rings = cloud->n_columns > RING_COLUMN && t4_count_ring_changes(cloud) < 8;
    Tally tally = {.score = 0};
    Sight sights[N_GLANCED], kept = {.is_sure = 0}, *last = &kept, ahead;
    double first_time = 0, stride = 0;
    uint32_t last_point = 0, glanced = 0, glanced_end = 0;
    for (uint32_t point = 0;
         point < cloud->n_points && (point < sure || tally.score > tally.best_score - GIVE_UP_SCORE) &&
         point < tally.best.end + 20000;
         point++) {
        spots[point] = (Spot){.firing = NO_POINT, .laser = NO_LASER, .ticks = NO_LINK};
        if (point >= glanced_end) {
            if (last != &kept) copy_glance(&kept, last);
            last = &kept;
            glance_from(sights, tracer, glanced = point, last->time, stride);
            glanced_end = point + N_GLANCED;
        }
        Sight *sight = &sights[point - glanced];
        if (!is_usable(sight->point)) continue;
        int is_same_ring = tracer->n_lasers && (!has_rings || bits_at(cloud, point, RING_COLUMN) ==
                                                                  bits_at(cloud, last_point, RING_COLUMN));
        const int is_as_glanced =
            is_same_ring && sight->is_sure && continues(tracer, last, sight, first_time);
        if (is_as_glanced || (is_same_ring && find_continuation(sight, tracer, last, point, first_time))) {
            stride += 0.1 * (within(sight->time - last->time, 100) - stride);
            if (!is_as_glanced && magnitude(sight->time - last->time) > 1000) glanced_end = 0;
            count_verdict(&tally, is_level(tracer->fit, last, sight) ? 1 : -1, point + 1);
        } else {
            count_verdict(&tally, -4, point + 1);
            /* One odd point does not end a ring. */
            if (is_same_ring && point + 1 < cloud->n_points &&
                find_continuation(&ahead, tracer, last, point + 1, first_time))
                continue;
            if (!find_start(sight, tracer, point)) continue;
            if (tracer->n_lasers == MAX_LASERS) break;
            tracer->n_lasers++;
            first_time = sight->time;
            last = sight;
            glanced_end = 0;
        }
        spots[point] = (Spot){(float)sight->time,
                              NO_POINT,
                              (uint16_t)(tracer->n_lasers - 1),
                              (uint8_t)sight->is_sure,
                              0,
                              NO_LINK,
                              0,
                              0,
                              0};
        last_point = point;
        if (sight->is_sure) last = sight;
    }
    return tally.best.end;
}

static uint16_t new_laser(Tracer *tracer, const Sight *sight) {
    if (tracer->n_lasers == MAX_LASERS) return NO_LASER;
    copy_glance(&tracer->latest[tracer->n_lasers], sight);
    return (uint16_t)tracer->n_lasers++;
}

/* The laser with the nearest elevation, or a new one. Most often it is the one that followed `before` last
 * time. */
static uint16_t laser_at(Tracer *tracer, const Sight *sight, uint16_t before) {
    const double blur = blur_of(tracer, sight->rise, sight->per_range);
    const float rise = (float)within(sight->rise, 2);
    uint16_t laser = tracer->after[before];
    if (!tracer->n_lasers || !(magnitude(tracer->rises[laser] - rise) < tracer->base_blur)) {
        float least = FLT_MAX;
        for (uint16_t other = 0; other < tracer->n_lasers; other++)
            if (__builtin_fabsf(tracer->rises[other] - rise) < least)
                least = __builtin_fabsf(tracer->rises[other] - rise), laser = other;
        if (!(least < blur + 1 / square_root(tracer->weights[laser] + 1)) || !tracer->n_lasers)
            laser = new_laser(tracer, sight);
        if (laser == NO_LASER) return laser;
    }
    float weight = (float)(1 / (blur * blur));
    tracer->rises[laser] += (rise - tracer->rises[laser]) * weight / (tracer->weights[laser] += weight);
    return tracer->after[before] = laser;
}

static uint32_t trace_firings(Tracer *tracer, Spot *spots, uint32_t sure) {
    const Cloud *cloud = &tracer->fit->cloud;
    Tally tally = {.score = 0};
    double time = 0, jumped = 0, guesses[MAX_LASERS] = {0};
    Sight sights[N_GLANCED];
    uint16_t before = 0;
    for (uint32_t point = 0;
         point < cloud->n_points && (point < sure || tally.score > tally.best_score - GIVE_UP_SCORE) &&
         point < tally.best.end + 20000;
         point++) {
        if (point % N_GLANCED == 0) glance_from(sights, tracer, point, time, 0);
        Sight *sight = &sights[point % N_GLANCED];
        uint16_t ring = cloud->layout == BY_RING_COLUMN ? ring_at(cloud, point) : NO_LASER;
        uint16_t laser = ring == NO_LASER ? NO_LASER : tracer->laser_of_ring[ring];
        double guess = guesses[laser == NO_LASER ? tracer->after[before] : laser];
        if (!is_return(tracer->fit, point)) sight->is_sure = 0;
        else if (!sight->is_sure)
            see(sight, tracer, point, magnitude(guess - time) < TURN / 12 ? guess : time);
        if (ring != NO_LASER && laser == NO_LASER)
            laser = tracer->laser_of_ring[ring] = new_laser(tracer, sight);
        if (ring == NO_LASER && sight->is_sure) laser = laser_at(tracer, sight, before);
        sight->is_sure &= laser != NO_LASER && sight->time > -TURN / 2 && sight->time < 2 * TURN;
        /* It takes two points to believe that time has jumped. */
        if (sight->is_sure && magnitude(sight->time - time) > TURN / 12) {
            if ((sight->is_sure = magnitude(sight->time - jumped) < TURN / 24)) time = sight->time;
            jumped = sight->time;
        }
        spots[point] = (Spot){(float)(sight->is_sure ? sight->time : time),
                              NO_POINT,
                              laser,
                              (uint8_t)sight->is_sure,
                              0,
                              NO_LINK,
                              0,
                              0,
                              0};
        if (!sight->is_sure) {
            count_verdict(&tally, tally.best.end == point ? 0 : -(point % 8 == 0), point + 1);
            continue;
        }
        const Sight *latest = &tracer->latest[laser];
        count_verdict(&tally, !latest->is_sure || is_level(tracer->fit, latest, sight) ? 1 : -1, point + 1);
        copy_glance(&tracer->latest[before = laser], sight);
        guesses[laser] = sight->time;
        time += within(sight->time - time, TURN / 360);
    }
    return tally.best.end;
}

/* Drops lasers that have hardly any points, and gives points without a laser that of the point before. */
static void tidy_lasers(Fit *fit) {
    uint32_t counts[MAX_LASERS] = {0};
    uint16_t numbers[MAX_LASERS], before = 0;
    Spot *const end = fit->spots + fit->cloud.n_points;
    for (const Spot *spot = fit->spots; spot < end; spot++)
        if (spot->laser != NO_LASER) counts[spot->laser]++;
    fit->sensor->n_lasers = 0;
    for (size_t laser = 0; laser < MAX_LASERS; laser++)
        numbers[laser] = counts[laser] < MIN_LASER_POINTS ? NO_LASER : (uint16_t)fit->sensor->n_lasers++;
    for (Spot *spot = fit->spots; spot < end; spot++) {
        uint16_t laser = spot->laser == NO_LASER ? NO_LASER : numbers[spot->laser];
        spot->is_timed &= laser != NO_LASER;
        spot->laser = before = laser == NO_LASER ? before : laser;
    }
    memset(fit->sensor->lasers, 0, fit->sensor->n_lasers * sizeof(Laser));
}

WIDE int t4_trace(Fit *fit, uint32_t sure) {
    const Knot *knots = fit->sensor->knots;
    Tracer tracer = {.fit = fit, .speed = length(sub(knots[1].origin, knots[0].origin)) / TURN};
    tracer.base_blur = at_most(2e-5 + 10 * fit->noise[ADJACENT].z, 7e-4);
    tracer.lag_blur = at_most(60 * fit->noise[ADJACENT].z, 0.01) + 1500 * tracer.speed;
    memset(tracer.laser_of_ring, 0xFF, sizeof tracer.laser_of_ring);
    fit->cloud.n_points =
        (fit->cloud.layout == RING_BY_RING ? trace_rings : trace_firings)(&tracer, fit->spots, sure);
    tidy_lasers(fit);
    return fit->sensor->n_lasers > 0;
}

/* A counting sort. */
INLINE void sort_spots(const Fit *fit, const uint32_t *points, int by_laser, uint32_t n_keys,
                       uint32_t *starts, uint32_t *sorted) {
    const size_t n_points = fit->cloud.n_points;
    memset(starts, 0, (n_keys + 1) * sizeof *starts);
    for (const Spot *spot = fit->spots; spot < fit->spots + n_points; spot++)
        starts[by_laser ? spot->laser : min_size(spot->firing, n_keys - 1)]++;
    for (uint32_t key = 0; key < n_keys; key++) starts[key + 1] += starts[key];
    for (size_t i = n_points; i--;) {
        uint32_t point = points ? points[i] : (uint32_t)i;
        sorted[--starts[by_laser ? fit->spots[point].laser
                                 : min_size(fit->spots[point].firing, n_keys - 1)]] = point;
    }
}

void t4_sort_by_laser(Fit *fit, const uint32_t *points) {
    sort_spots(fit, points, 1, fit->sensor->n_lasers, fit->laser_starts, fit->by_laser);
}

void t4_sort_by_firing(Fit *fit) {
    sort_spots(fit, NULL, 0, fit->sensor->n_firings + 1, fit->firing_starts, fit->by_firing);
}
