#include "seed.h"

#include "layout.h"
#include "lines.h"
#include "pairs.h"

#define N_SEED_PAIRS 160
#define N_GROWN_PAIRS 200
#define GOOD_MISS 3e-4 /* per metre of reach */
#define POOR_MISS 5e-3
#define HOPELESS_MISS 0.2
#define MAX_METRES_PER_TURN 7
#define PROBE_GAP 211 /* prime, so as to meet every laser */

typedef struct {
    double mounting[4], beam_offset;
    Knot knots[2];
    Vec acceleration;
} Rough;

static Rough rough_of(const Fit *fit) {
    const Sensor *s = fit->sensor;
    return (Rough){{s->mounting[0], s->mounting[1], s->mounting[2], s->mounting[3]},
                   fit->beam_offset,
                   {s->knots[0], s->knots[1]},
                   s->acceleration};
}

static void adopt(Fit *fit, const Rough *rough) {
    Sensor *sensor = fit->sensor;
    memset(sensor, 0, offsetof(Sensor, knots));
    sensor->n_knots = 2;
    sensor->range_unit = fit->per_unit = 1;
    sensor->acceleration = rough->acceleration;
    sensor->lasers[0] = (Laser){.n_points = 0};
    memcpy(sensor->mounting, rough->mounting, sizeof rough->mounting);
    memcpy(sensor->knots, rough->knots, sizeof rough->knots);
    fit->beam_offset = rough->beam_offset;
}

static Rough rough_from(const Guess *guess) {
    /* Each row is the quaternion, up to a factor. The longest is the most exact. */
    Vec x = guess->x, z = guess->z, y = cross(z, x);
    const double rows[4][4] = {{1 + x.x + y.y + z.z, y.z - z.y, z.x - x.z, x.y - y.x},
                               {y.z - z.y, 1 + x.x - y.y - z.z, x.y + y.x, z.x + x.z},
                               {z.x - x.z, x.y + y.x, 1 - x.x + y.y - z.z, y.z + z.y},
                               {x.y - y.x, z.x + x.z, y.z + z.y, 1 - x.x - y.y + z.z}};
    int best = 0;
    for (int i = 1; i < 4; i++) best = rows[i][i] > rows[best][best] ? i : best;
    Rough rough = {.knots = {{0, add_scaled(guess->origin, -0.5, guess->per_turn), {0, 0, 0}},
                             {TURN, add_scaled(guess->origin, 0.5, guess->per_turn), {0, 0, 0}}}};
    for (int i = 0; i < 4; i++) rough.mounting[i] = as_float(rows[best][i]);
    return rough;
}

static int make_pair(Pair *pair, const Cloud *cloud, uint32_t point) {
    *pair = (Pair){point, t4_next_of_laser(cloud, point), {0, 0}, 0, ADJACENT};
    return pair->second != NO_POINT && is_usable(point_at(cloud, point));
}

static void sample_pairs(Fit *fit, Stretch stretch, size_t count) {
    fit->n_pairs = 0;
    for (size_t i = 0; i < count; i++)
        fit->n_pairs +=
            (size_t)make_pair(&fit->pairs[fit->n_pairs], &fit->cloud,
                              stretch.begin + (uint32_t)sample_place(i, count, stretch.end - stretch.begin));
}

double t4_guess_gap(const Fit *fit, uint32_t point) {
    const Vec off = cross(off_track(fit, point), pose_on(fit->sensor, 0, 0).axes.z),
              path = scale(TURN, mean_velocity(fit->sensor));
    return dot(off, off) < 0.1 * dot(path, path) ? TURN / 16 : TURN / 2;
}

/* One azimuth can also be two times, where the scan's end overlaps its start. Returns whether the pair is
 * level. */
static int find_times(const Fit *fit, Pair *pair) {
    const Laser *laser = fit->sensor->lasers;
    const double gap = is_return(fit, pair->first) && metres_a_second(fit->sensor) < 10 * MAX_METRES_PER_TURN
                           ? t4_guess_gap(fit, pair->first)
                           : TURN / 2;
    double time = gap, least = DBL_MAX, tried = DBL_MAX;
    int is_best_level = 0;
    for (int i = 0; gap < TURN / 2 ? time < TURN : i < 2 && time > -TIME_MARGIN && time < TURN + TIME_MARGIN;
         i++) {
        Sight first, second;
        t4_see(&first, fit, laser, point_at(&fit->cloud, pair->first), time);
        time = gap < TURN / 2 ? time + gap : first.time + (first.time < TURN / 2 ? TURN : -TURN);
        if (magnitude(first.time - tried) < 50) continue;
        t4_see(&second, fit, laser, point_at(&fit->cloud, pair->second), tried = first.time);
        double miss = (magnitude(elevation_miss(&first, &second)) / reach_of(&first, &second) + 1e-5) *
                      (1 + magnitude(first.time - TURN / 2) * (4. / TURN));
        if (!first.is_sure || magnitude(first.time - TURN / 2) > TURN / 2 + TIME_MARGIN) miss += 1;
        if (i == 0 || miss < least) {
            least = miss, pair->times[0] = first.time, pair->times[1] = second.time;
            is_best_level = is_level(fit, &first, &second);
        }
    }
    return is_best_level;
}

/* Improves the track for as long as that pays, and returns the miss in elevation that remains. */
static double settle_with(Fit *fit, unsigned uses, int n_rounds) {
    double before = DBL_MAX;
    for (int round = 0; round < n_rounds; round++) {
        for (size_t i = 0; round % 4 == 0 && i < fit->n_pairs; i++) find_times(fit, &fit->pairs[i]);
        t4_improve_by_pairs(fit, uses);
        double miss = fit->noise[ADJACENT].z;
        if (miss < 4e-5 || (round % 2 == 0 && miss > 0.85 * before && (miss < POOR_MISS || round >= 4)))
            break;
        if (round > 0 && miss > HOPELESS_MISS) break;
        if (round % 2 == 0) before = miss;
    }
    return fit->noise[ADJACENT].z;
}

/* Most beams start on the axis, and a free offset could stand in for a wrong track. So it has to earn its
 * place. */
static double settle(Fit *fit, int n_rounds) {
    const double miss = settle_with(fit, 0, n_rounds);
    if (fit->beam_offset != 0 || miss < 2e-4 || miss > 2 * POOR_MISS) return miss;
    const Rough without = rough_of(fit);
    for (int round = 0; round < 3 && (round == 0 || fit->beam_offset > LEAST_BEAM_OFFSET / 4); round++)
        t4_improve_by_pairs(fit, USE_BEAM_OFFSET);
    if (fit->beam_offset > LEAST_BEAM_OFFSET && settle_with(fit, 0, 6) < 0.7 * miss &&
        fit->beam_offset > LEAST_BEAM_OFFSET)
        return fit->noise[ADJACENT].z;
    adopt(fit, &without);
    return fit->noise[ADJACENT].z = miss;
}

static double metres_per_turn(const Rough *rough) {
    return length(sub(rough->knots[1].origin, rough->knots[0].origin));
}

/* The faster the sensor, the more the unknown lags of its lasers count. */
static double good_miss(const Rough *rough) { return GOOD_MISS * (1 + at_most(metres_per_turn(rough), 4)); }

/* Tries guesses until one is good, and keeps the best. Returns 0 if all are poor. */
static int find_sensor(Fit *fit, Stretch seed, double least) {
    Rough best = rough_of(fit);
    Guess upright = {.z = vec(0, 0, 1)};
    t4_settle_spin(&upright, fit);
    const Vec first = point_at(&fit->cloud, fit->pairs->first), roof = vec(1.5, 0, 2);
    for (int i = fit->cloud.layout == RING_BY_RING; i < 6 && least > good_miss(&best); i++) {
        Guess guess = upright;
        if (i == 0 || i == 5) { /* for a frame that never left the sensor's own coordinates */
            if (i == 5 && fit->cloud.layout != RING_BY_RING) break;
            guess = t4_with_seam(guess, first, 0);
        } else if (i == 1) {
            if (!t4_guess_from_lines(&guess, fit, seed)) continue;
        } else { /* far from the sensor the lines are vague, but then it is enough to start above the ground
                  */
            guess.origin = roof;
            guess = t4_with_seam(guess, sub(first, roof), (i - 2) / 3.);
        }
        Rough rough = rough_from(&guess);
        adopt(fit, &rough);
        double miss = settle(fit, 20);
        rough = rough_of(fit);
        if (miss < least && metres_per_turn(&rough) < MAX_METRES_PER_TURN) least = miss, best = rough;
    }
    adopt(fit, &best);
    fit->noise[ADJACENT].z = least;
    return least < POOR_MISS;
}

static Stretch probe(const Fit *fit, uint32_t sure) {
    Tally tally = {.score = 0};
    for (uint32_t point = 0; point < fit->cloud.n_points; point += point < 2500 ? PROBE_GAP / 4 : PROBE_GAP) {
        Pair pair;
        if (point > sure && (tally.score <= tally.best_score - 10 || point > tally.best.end + 20000)) break;
        if (make_pair(&pair, &fit->cloud, point) && is_return(fit, point) && is_return(fit, pair.second))
            count_verdict(&tally, find_times(fit, &pair) ? 1 : -1, point + 1);
    }
    return tally.best;
}

Stretch t4_seed(Fit *fit, Stretch seed) {
    sample_pairs(fit, seed, N_SEED_PAIRS);
    fit->noise[ADJACENT].z = POOR_MISS;
    if (fit->n_pairs < N_SEED_PAIRS / 4 || !find_sensor(fit, seed, POOR_MISS)) return (Stretch){0, 0};
    const double seed_miss = fit->noise[ADJACENT].z;
    /* A few rings can leave the origin in doubt, and part of a turn the rest of the track. */
    for (int round = 0; round < 6; round++) {
        Stretch probed = probe(fit, seed.end);
        if (probed.end - probed.begin < N_SEED_PAIRS || (round && probed.end < seed.end + 2 * PROBE_GAP))
            return probed;
        sample_pairs(fit, seed = probed, N_GROWN_PAIRS);
        if (fit->n_pairs < N_SEED_PAIRS / 4) break;
        const double miss = settle(fit, 8);
        const Rough rough = rough_of(fit);
        if (miss > 1.5 * good_miss(&rough) && round == 0) find_sensor(fit, seed, miss);
        else if (fit->cloud.layout == RING_BY_RING && seed_miss < good_miss(&rough) / 2 &&
                 miss < good_miss(&rough))
            break;
    }
    return seed;
}
