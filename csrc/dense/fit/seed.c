/* A first model, from nothing but a stretch of points.
 *
 * Range noise gives the rays away: the second difference of three successive points of a laser lies
 * along its ray, wherever the sensor is and however it moves. The origin's track is where those meet.
 */
#include "seed.h"
#include "pairs.h"
#include "refine.h"
#include "sight.h"

#define MAX_LINES 512
#define N_SEED_PAIRS 300
#define N_SEAMS 8
#define GOOD_MISS 1e-4 /* per metre of reach */
#define POOR_MISS 1.5e-3

typedef struct {
    Vec point, way;
    double blur; /* of the line near the sensor, up to a common factor */
    uint8_t laser;
} Line;

/* A sensor at constant speed, whose scan starts in the direction `x`. */
typedef struct {
    Vec origin, per_turn, x, z;
} Guess;

/* Of each few points, takes the one whose second difference stands out most from its neighbours'. */
static size_t find_lines(Line *lines, const Section *section, size_t begin, size_t end) {
    size_t n_lines = 0, group = (end - begin + MAX_LINES - 1) / MAX_LINES;
    for (size_t start = begin; start + group <= end; start += group) {
        Line best = {.blur = DBL_MAX};
        for (size_t point = start; point < start + group && point < start + 16; point++) {
            size_t middle = t4_next_of_laser(section, point), last = t4_next_of_laser(section, middle);
            Vec a = point_at(section, point), b = point_at(section, middle), c = point_at(section, last);
            if (last == middle || !t4_is_usable(a)) continue;
            Vec bend = sub(add(a, c), scale(2, b));
            double size = length(bend), chord = at_most(length(sub(b, a)), length(sub(c, b)));
            double blur = chord * (0.05 + chord / size);
            if (size > chord / 8 && blur < best.blur)
                best =
                    (Line){b, scale(1 / size, bend), blur, section->n_lasers ? section->lasers[middle] : 0};
        }
        if (best.blur < DBL_MAX) lines[n_lines++] = best;
    }
    return n_lines;
}

static double turns_of(const Guess *guess, Vec way) {
    double turns = t4_atan2(dot(way, cross(guess->z, guess->x)), dot(way, guess->x)) / (2 * PI);
    return turns < 0 ? turns + 1 : turns;
}

/* Moves the guess to where the lines meet, and returns the mean log2 of their distances. */
static double meet_lines(Guess *guess, const Line *lines, size_t n_lines, int is_moving, int n_rounds) {
    double turns[MAX_LINES], usual = 1e9, logs = 0;
    for (size_t i = 0; i < n_lines; i++) turns[i] = is_moving ? turns_of(guess, lines[i].way) - 0.5 : 0;
    for (int round = 0; round < n_rounds; round++) {
        double normal[6][6] = {{0}}, sums[6] = {0};
        logs = 0;
        for (size_t i = 0; i < n_lines; i++) {
            const Line *line = &lines[i];
            Vec gap = sub(line->point, add_scaled(guess->origin, turns[i], guess->per_turn));
            gap = add_scaled(gap, -dot(gap, line->way), line->way);
            double square = dot(gap, gap), expected = usual * line->blur + 1e-4;
            double weight = 1 / (expected * expected + square);
            logs += rough_log2(square / (line->blur * line->blur)) / (2 * (double)n_lines);
            const double way[3] = {line->way.x, line->way.y, line->way.z}, gaps[3] = {gap.x, gap.y, gap.z};
            const double weights[3] = {weight, weight * turns[i], weight * turns[i] * turns[i]};
            for (int j = 0; j < 6; j++) {
                sums[j] += weights[j / 3] * gaps[j % 3];
                for (int k = 0; k <= j; k++)
                    normal[j][k] += weights[j / 3 + k / 3] * ((j % 3 == k % 3) - way[j % 3] * way[k % 3]);
            }
        }
        usual = rough_exp2(logs);
        for (int j = 0; j < 6; j++) normal[j][j] += 0.1;
        if (round && t4_solve(6, 6, (double *)normal, sums)) {
            guess->origin = add(guess->origin, vec(sums[0], sums[1], sums[2]));
            guess->per_turn = add(guess->per_turn, vec(sums[3], sums[4], sums[5]));
        }
    }
    return logs;
}

/* The rays of one laser differ only at right angles to the axis of spin, and turn about it. */
static Vec find_axis(const Line *lines, size_t n_lines) {
    Vec moves[MAX_LINES], axis = vec(0, 0, 0), latest[MAX_LASERS] = {{0, 0, 0}};
    for (size_t i = 0; i < n_lines; i++) {
        Vec *before = &latest[lines[i].laser];
        moves[i] = dot(*before, *before) > 0 ? sub(lines[i].way, *before) : *before;
        axis = add(axis, scale(1 / (0.1 + length(moves[i])), cross(*before, lines[i].way)));
        *before = lines[i].way;
    }
    for (int round = 0; round < 8; round++) {
        double spread[3][3] = {{1e-6}, {0, 1e-6}, {0, 0, 1e-6}};
        axis = direction(axis);
        for (size_t i = 0; i < n_lines; i++) {
            const double move[3] = {moves[i].x, moves[i].y, moves[i].z}, off = dot(moves[i], axis);
            for (int j = 0; j < 3; j++)
                for (int k = 0; k <= j; k++)
                    spread[j][k] += move[j] * move[k] / (1e-4 + off * off + 0.01 * dot(moves[i], moves[i]));
        }
        double next[3] = {axis.x, axis.y, axis.z};
        if (t4_solve(3, 3, (double *)spread, next)) axis = vec(next[0], next[1], next[2]);
    }
    return direction(axis);
}

/* Turns the guess's axis over if the pairs turn the other way about it. */
static void settle_spin(Guess *guess, const Fit *fit) {
    double spin = 0;
    for (const Pair *pair = fit->pairs; pair < fit->pairs + fit->n_pairs; pair++) {
        Vec from = direction(sub(pair->first, guess->origin)),
            to = direction(sub(pair->second, guess->origin));
        spin += within(dot(cross(from, to), guess->z), 0.05);
    }
    guess->z = scale(spin < 0 ? -1 : 1, guess->z);
}

static Guess with_seam(Guess guess, Vec towards, double turns) {
    Vec x = direction(add_scaled(towards, -dot(towards, guess.z), guess.z));
    Angle angle = angle_of(2 * PI * turns);
    guess.x = mix(angle.cos, x, angle.sin, cross(guess.z, x));
    return guess;
}

/* Returns 0 if the points give too few lines. */
static int guess_from_lines(Guess *best, const Section *section, Stretch seed) {
    Line lines[MAX_LINES];
    size_t n_lines = find_lines(lines, section, seed.begin, seed.end);
    if (n_lines < 16) return 0;
    Guess still = {.z = vec(0, 0, 1)};
    meet_lines(&still, lines, n_lines, 0, 8);
    for (Line *line = lines; line < lines + n_lines; line++)
        line->way = scale(dot(line->way, sub(line->point, still.origin)) < 0 ? -1 : 1, line->way);
    still.z = find_axis(lines, n_lines);
    double least = DBL_MAX;
    for (int seam = 0; seam < N_SEAMS; seam++) {
        Guess moving = with_seam(still, lines->way, (double)seam / N_SEAMS);
        /* Part of a turn shows no seam, and then the scan most likely starts where the points do. */
        double distance = meet_lines(&moving, lines, n_lines, 1, 6) + (seam ? 0.1 : 0);
        if (distance < least) least = distance, *best = moving;
    }
    return least < DBL_MAX;
}

static Knot knot_facing(Vec x, Vec z) {
    /* Each row is the quaternion, up to a factor. The longest is the most exact. */
    Vec y = cross(z, x);
    const double rows[4][4] = {{1 + x.x + y.y + z.z, y.z - z.y, z.x - x.z, x.y - y.x},
                               {y.z - z.y, 1 + x.x - y.y - z.z, x.y + y.x, z.x + x.z},
                               {z.x - x.z, x.y + y.x, 1 - x.x + y.y - z.z, y.z + z.y},
                               {x.y - y.x, z.x + x.z, y.z + z.y, 1 - x.x - y.y + z.z}};
    int best = 0;
    for (int i = 1; i < 4; i++) best = rows[i][i] > rows[best][best] ? i : best;
    double k = 0.5 / __builtin_sqrt(rows[best][best]);
    return (Knot){.w = k * rows[best][0], .axis = scale(k, vec(rows[best][1], rows[best][2], rows[best][3]))};
}

/* Refines a guess for as long as that pays, and returns the miss in elevation that remains. */
static double try_guess(Fit *fit, const Guess *guess) {
    Knot knot = knot_facing(with_seam(*guess, guess->x, -(double)START_TIME / TURN).x, guess->z);
    fit->model = (Model){.n_knots = COARSE_KNOTS, .knot_bits = COARSE_KNOT_BITS, .range_unit = 1};
    fit->has_range_unit = 0;
    fit->n_lags = 0;
    for (int i = 0; i < COARSE_KNOTS; i++) {
        double turns = ((i << COARSE_KNOT_BITS) - END_TIME / 2.) / TURN;
        knot.origin = add_scaled(guess->origin, turns, guess->per_turn);
        fit->model.knots[i] = knot;
    }
    double before = DBL_MAX;
    for (int round = 0; round < 24; round++) {
        lay_track(&fit->track, &fit->model);
        for (size_t i = 0; round % 4 == 0 && i < fit->n_pairs; i++) t4_find_time(fit, &fit->pairs[i]);
        double bits = t4_observe(fit);
        if (round % 4 == 0) {
            if (bits > before - 0.25 || fit->typical_miss.z < GOOD_MISS / 2) break;
            before = bits;
        }
        t4_improve(fit);
    }
    return fit->typical_miss.z;
}

int t4_seed(Fit *fit, const Section *section, Stretch seed) {
    t4_sample_pairs(fit, section, seed, N_SEED_PAIRS);
    if (fit->n_pairs < N_SEED_PAIRS / 4) return 0;
    Guess guesses[5], upright = {.z = vec(0, 0, 1)};
    size_t n_guesses = (size_t)guess_from_lines(guesses, section, seed);
    Vec first = fit->pairs->first;
    /* Far from the sensor the lines are vague, but then it is enough to start anywhere above the ground,
     * as on a roof. The last guess is for a frame that never left the sensor's own coordinates. */
    settle_spin(&upright, fit);
    upright.origin = vec(1.5, 0, 2);
    for (int seam = 0; seam < 3; seam++)
        guesses[n_guesses++] = with_seam(upright, sub(first, upright.origin), seam / 3.);
    upright.origin = vec(0, 0, 0);
    guesses[n_guesses++] = with_seam(upright, first, 0);

    Model best = {0};
    double least = POOR_MISS;
    for (size_t i = 0; i < n_guesses && least > GOOD_MISS; i++) {
        double miss = try_guess(fit, &guesses[i]);
        if (miss < least) least = miss, best = fit->model;
    }
    if (least == POOR_MISS) return 0;
    fit->model = best;
    lay_track(&fit->track, &fit->model);
    return 1;
}
