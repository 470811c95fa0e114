#include "lines.h"

#include "layout.h"
#include "normals.h"

#define MAX_LINES 256
#define N_SEAMS 6

typedef struct {
    Vec point, way;
    double blur; /* of the line near the sensor, up to a common factor */
} Line;

/* Takes the line through `b`, if the second difference stands out more than that of `best`. */
static void try_line(Line *best, Vec a, Vec b, Vec c) {
    Vec bend = sub(add(a, c), scale(2, b)), before = sub(b, a), after = sub(c, b);
    double size = length(bend), chord = square_root(at_most(dot(before, before), dot(after, after)));
    double blur = chord * (0.05 + chord / size);
    if (size > chord / 8 && blur > 0 && blur < best->blur && is_usable(a) && is_usable(b) && is_usable(c))
        *best = (Line){b, scale(1 / size, bend), blur};
}

/* Of each few points, takes the one whose second difference stands out most from its neighbours'. */
static size_t find_lines(Line *lines, const Cloud *cloud, Stretch seed) {
    const uint32_t group = (seed.end - seed.begin + MAX_LINES - 1) / MAX_LINES,
                   n_tries = cloud->layout == RING_BY_RING ? 24 : 4;
    size_t n_lines = 0;
    for (uint32_t start = seed.begin; start + group <= seed.end; start += group) {
        Line best = {.blur = DBL_MAX};
        for (uint32_t point = start; point < start + group && point < start + n_tries; point++) {
            uint32_t middle = t4_next_of_laser(cloud, point),
                     last = middle == NO_POINT ? NO_POINT : t4_next_of_laser(cloud, middle);
            if (last == NO_POINT) continue;
            try_line(&best, point_at(cloud, point), point_at(cloud, middle), point_at(cloud, last));
        }
        if (best.blur < DBL_MAX) lines[n_lines++] = best;
    }
    return n_lines;
}

static double turns_of(const Guess *guess, Vec way) {
    double turns = arc_tangent(dot(way, cross(guess->z, guess->x)), dot(way, guess->x)) / (2 * PI);
    return turns < 0 ? turns + 1 : turns;
}

/* Moves the guess to where the lines meet, and returns the mean log2 of their distances. */
WIDE static double meet_lines(Guess *guess, const Line *lines, size_t n_lines, int is_moving, int n_rounds) {
    double turns[MAX_LINES], usual = 1e9, logs = 0;
    for (size_t i = 0; i < n_lines; i++) turns[i] = is_moving ? turns_of(guess, lines[i].way) - 0.5 : 0;
    for (int round = 0; round < n_rounds; round++) {
        Quad moments[3][3] = {{{0}}}; /* by power of the time and by row, with the right-hand side last */
        logs = 0;
        for (size_t i = 0; i < n_lines; i++) {
            const Vec way = lines[i].way;
            Vec gap = sub(lines[i].point, add_scaled(guess->origin, turns[i], guess->per_turn));
            gap = add_scaled(gap, -dot(gap, way), way);
            double square = dot(gap, gap), expected = usual * lines[i].blur + 1e-4,
                   weight = 1 / (expected * expected + square);
            logs += rough_log2(square / (lines[i].blur * lines[i].blur));
            const Quad ways = {way.x, way.y, way.z, 0};
            const Quad rows[3] = {(Quad){1, 0, 0, gap.x} - way.x * ways,
                                  (Quad){0, 1, 0, gap.y} - way.y * ways,
                                  (Quad){0, 0, 1, gap.z} - way.z * ways};
            for (int power = 0; power < 3; power++, weight *= turns[i])
                for (int row = 0; row < 3; row++) moments[power][row] += weight * rows[row];
        }
        usual = rough_exp2(logs /= 2 * (double)n_lines);
        double normal[6][6], sums[6];
        for (int j = 0; j < 6; j++) {
            sums[j] = moments[j / 3][j % 3][3];
            for (int k = 0; k < 6; k++)
                normal[j][k] = moments[j / 3 + k / 3][j % 3][k % 3] + (j == k ? 0.1 : 0);
        }
        if (round && t4_solve(6, 6, (double *)normal, sums)) {
            guess->origin = add(guess->origin, vec(sums[0], sums[1], sums[2]));
            guess->per_turn = add(guess->per_turn, vec(sums[3], sums[4], sums[5]));
        }
    }
    return logs;
}

/* Seen from about the right place, the points of one laser differ only at right angles to the axis of spin.
 */
static Vec find_axis(const Fit *fit, const Guess *guess, const Line *lines, size_t n_lines) {
    Vec moves[MAX_PAIRS], axis = vec(0, 0, 0);
    size_t n_moves = 0;
    if (fit->cloud.layout == RING_BY_RING) {
        for (; n_moves + 1 < n_lines; n_moves++) {
            moves[n_moves] = sub(lines[n_moves + 1].way, lines[n_moves].way);
            axis = add_scaled(axis, 1 / (0.1 + length(moves[n_moves])),
                              cross(lines[n_moves].way, lines[n_moves + 1].way));
        }
    } else {
        for (; n_moves < fit->n_pairs; n_moves++) {
            Vec from = direction(sub(point_at(&fit->cloud, fit->pairs[n_moves].first), guess->origin));
            Vec move =
                sub(direction(sub(point_at(&fit->cloud, fit->pairs[n_moves].second), guess->origin)), from);
            moves[n_moves] = scale(0.2 / (length(move) + 1e-4), move);
            axis = add(axis, cross(from, moves[n_moves]));
        }
    }
    for (int round = 0; round < 8; round++) {
        double spread[3][3] = {{1e-6}, {0, 1e-6}, {0, 0, 1e-6}};
        axis = direction(axis);
        for (size_t i = 0; i < n_moves; i++) {
            const double move[3] = {moves[i].x, moves[i].y, moves[i].z}, off = dot(moves[i], axis);
            const double weight = 1 / (1e-4 + off * off + 0.01 * dot(moves[i], moves[i]));
            for (int j = 0; j < 3; j++)
                for (int k = 0; k <= j; k++) spread[j][k] += move[j] * move[k] * weight;
        }
        double next[3] = {axis.x, axis.y, axis.z};
        if (t4_solve(3, 3, (double *)spread, next)) axis = vec(next[0], next[1], next[2]);
    }
    return direction(axis);
}

void t4_settle_spin(Guess *guess, const Fit *fit) {
    double spin = 0;
    for (const Pair *pair = fit->pairs; pair < fit->pairs + fit->n_pairs; pair++) {
        Vec from = direction(sub(point_at(&fit->cloud, pair->first), guess->origin));
        /* In firing order, a point much later also shows the way when neighbours are shuffled. */
        size_t later =
            fit->cloud.layout == RING_BY_RING
                ? pair->second
                : min_size(pair->first + min_size(fit->cloud.n_points / 16, 2000), fit->cloud.n_points - 1);
        Vec to = sub(point_at(&fit->cloud, later), guess->origin);
        if (is_usable(to))
            spin += within(dot(cross(from, direction(to)), guess->z),
                           fit->cloud.layout == RING_BY_RING ? 0.005 : 0.3);
    }
    guess->z = scale(spin < 0 ? -1 : 1, guess->z);
}

Guess t4_with_seam(Guess guess, Vec towards, double turns) {
    Vec x = direction(add_scaled(towards, -dot(towards, guess.z), guess.z));
    Angle angle = angle_of_turns(turns);
    guess.x = mix(angle.cos, x, angle.sin, cross(guess.z, x));
    return guess;
}

int t4_guess_from_lines(Guess *best, const Fit *fit, Stretch seed) {
    Line lines[MAX_LINES];
    size_t n_lines = find_lines(lines, &fit->cloud, seed);
    if (n_lines < 16) return 0;
    Guess still = {.z = vec(0, 0, 1)};
    meet_lines(&still, lines, n_lines, 0, 8);
    for (Line *line = lines; line < lines + n_lines; line++)
        line->way = scale(dot(line->way, sub(line->point, still.origin)) < 0 ? -1 : 1, line->way);
    still.z = find_axis(fit, &still, lines, n_lines);
    if (fit->cloud.layout != RING_BY_RING) t4_settle_spin(&still, fit);
    double least = DBL_MAX;
    for (int seam = 0; seam < (fit->cloud.layout == RING_BY_RING ? N_SEAMS : 1); seam++) {
        Guess moving = t4_with_seam(still, lines->way, (double)seam / N_SEAMS);
        /* Part of a turn shows no seam, and then the scan most likely starts where the points do. */
        double distance = meet_lines(&moving, lines, n_lines, 1, 6) + (seam ? 0.1 : 0);
        if (distance < least) least = distance, *best = moving;
    }
    return least < DBL_MAX;
}

Vec t4_meeting_point(const Cloud *cloud, const Shot *shots) {
    Line lines[MAX_LINES];
    size_t n_lines = 0;
    for (size_t i = 0; i < MAX_LINES; i++) {
        Line best = {.blur = DBL_MAX};
        for (size_t point = sample_place(i, MAX_LINES, cloud->n_points), n_left = 16;
             n_left-- && point < cloud->n_points; point++) {
            size_t middle = point - min_size(point, shots[point].firing),
                   first = middle - min_size(middle, shots[middle].firing);
            try_line(&best, point_at(cloud, first), point_at(cloud, middle), point_at(cloud, point));
        }
        if (best.blur < DBL_MAX) lines[n_lines++] = best;
    }
    Guess still = {.z = vec(0, 0, 1)};
    if (n_lines >= 16) meet_lines(&still, lines, n_lines, 0, 8);
    return still.origin;
}
