#include "units.h"

#include "normals.h"
#include "pairs.h"

#define N_KNOTS 11
#define FINE_RANGE_UNIT 1e-5 /* where ranges lie on no grid */
#define N_SAMPLES 9
#define N_CLUES 192
/* Autoware reads half the yaw from a sine table of 131,072 steps, so that the cloud turns by two at a time.
 */
#define JOLT (2. / 131072)

/* Spreads more knots over the times that the points have. */
static void spread_knots(Fit *fit) {
    Sensor *sensor = fit->sensor;
    double first = DBL_MAX, last = -DBL_MAX;
    for (size_t i = 0; i < fit->cloud.n_points; i += 16)
        if (fit->spots[i].is_timed)
            first = at_most(fit->spots[i].time, first), last = at_least(fit->spots[i].time, last);
    if (!(last > first + 1000)) first = 0, last = TURN;
    const Knot ends[2] = {sensor->knots[0], sensor->knots[1]};
    Knot knots[N_KNOTS];
    for (int i = 0; i < N_KNOTS; i++) {
        double time = first + (last - first) * i / (N_KNOTS - 1);
        knots[i] = (Knot){time, pose_on(sensor, 0, time).origin,
                          mix(1 - time / TURN, ends[0].turn, time / TURN, ends[1].turn)};
    }
    memcpy(sensor->knots, knots, sizeof knots);
    sensor->n_knots = N_KNOTS;
}

static void update_acceleration(Sensor *sensor) {
    const Knot *early = &sensor->knots[1], *middle = &sensor->knots[N_KNOTS / 2],
               *late = &sensor->knots[N_KNOTS - 2];
    Vec change = mix(1 / (late->time - middle->time), sub(late->origin, middle->origin),
                     -1 / (middle->time - early->time), sub(middle->origin, early->origin));
    sensor->acceleration = scale(2 / (late->time - early->time), change);
}

static void estimate_stride(Fit *fit) {
    double strides[31];
    size_t count = 0;
    for (size_t i = 0; i < 100 && count < sizeof strides / sizeof *strides; i++) {
        const uint32_t *points = fit->by_laser + sample_place(i * 37 % 100, 100, fit->cloud.n_points - 1);
        const Spot *first = &fit->spots[points[0]], *second = &fit->spots[points[1]];
        if (first->is_timed && second->is_timed &&
            (strides[count] = magnitude(second->time - first->time)) > 3)
            count++;
    }
    fit->stride = at_most(medoid(strides, count, 0), MAX_STRIDE);
}

/* Adds about `count` pairs whose points are up to `ticks` apart, or adjacent if that is 0. */
static void add_pairs(Fit *fit, size_t count, double ticks) {
    const uint32_t n_lasers = fit->sensor->n_lasers;
    for (uint32_t laser = 0; laser < n_lasers; laser++) {
        const uint32_t *points = fit->by_laser + fit->laser_starts[laser],
                       size = fit->laser_starts[laser + 1] - fit->laser_starts[laser];
        size_t share = min_size(size / 2, (count / n_lasers + count * size / fit->cloud.n_points + 2) / 2);
        for (size_t i = 0; i < share && fit->n_pairs < MAX_PAIRS; i++) {
            size_t place = (sample_place(i, share, size) + laser * 7919) % size, best = place;
            const Spot *first = &fit->spots[points[place]];
            for (size_t next = place + 1; first->is_timed && next < size && next < place + 200;
                 next += 1 + (next - place) / 4) {
                const Spot *second = &fit->spots[points[next]];
                double apart = magnitude(second->time - first->time);
                if (!second->is_timed || apart < 3) continue;
                if (apart > at_least(ticks == 0 ? 200 : ticks, 1.5 * fit->stride)) break;
                best = next;
                if (ticks == 0) break;
            }
            if (best != place)
                fit->pairs[fit->n_pairs++] = (Pair){points[place],
                                                    points[best],
                                                    {first->time, fit->spots[points[best]].time},
                                                    (uint16_t)laser,
                                                    ticks == 0 ? ADJACENT : APART};
        }
    }
}

/* Returns the sine of the laser's elevation, and by how much its ranges are off the grid. */
static double measure_laser(const Fit *fit, uint32_t laser, double *range_offset) {
    const uint32_t *points = fit->by_laser + fit->laser_starts[laser],
                   size = fit->laser_starts[laser + 1] - fit->laser_starts[laser];
    double rises[N_SAMPLES], ranges[N_SAMPLES];
    size_t count = 0;
    for (size_t i = 0; i < N_SAMPLES; i++) {
        uint32_t place = (uint32_t)sample_place(i, N_SAMPLES, size);
        while (place + 1 < size && !fit->spots[points[place]].is_timed) place++;
        if (!fit->spots[points[place]].is_timed) continue;
        Sight sight;
        t4_see(&sight, fit, &fit->sensor->lasers[laser], point_at(&fit->cloud, points[place]),
               fit->spots[points[place]].time);
        rises[count] = within(sight.rise, 1);
        ranges[count++] = off_grid(sight.range, fit->sensor->range_unit);
    }
    *range_offset = medoid(ranges, count, fit->sensor->range_unit);
    return medoid(rises, count, 0);
}

static void measure_lasers(Fit *fit) {
    Sensor *sensor = fit->sensor;
    double offsets[MAX_LASERS], sizes = 0;
    for (uint32_t i = 0; i < sensor->n_lasers; i++) {
        const double sin = measure_laser(fit, i, &offsets[i]);
        sensor->lasers[i].elevation = arc_tangent(sin, square_root(1 - sin * sin)) / (2 * PI);
        sizes += magnitude(offsets[i]) / sensor->n_lasers;
    }
    fit->has_range_offsets = fit->has_range_unit && (sizes > sensor->range_unit / 6 || fit->beam_offset != 0);
    for (uint32_t i = 0; i < sensor->n_lasers && fit->has_range_offsets; i++)
        sensor->lasers[i].start.x = offsets[i];
}

static void add_singles(Fit *fit, size_t count) {
    const uint32_t n_lasers = fit->sensor->n_lasers;
    for (uint32_t laser = 0; laser < n_lasers; laser++) {
        const uint32_t *points = fit->by_laser + fit->laser_starts[laser],
                       size = fit->laser_starts[laser + 1] - fit->laser_starts[laser];
        for (size_t i = 0, share = min_size(size, count / n_lasers); i < share && fit->n_pairs < MAX_PAIRS;
             i++) {
            const uint32_t point = points[(sample_place(i, share, size) + laser * 7919) % size];
            if (fit->spots[point].is_timed)
                fit->pairs[fit->n_pairs++] =
                    (Pair){point, point, {fit->spots[point].time, 0}, (uint16_t)laser, SINGLE};
        }
    }
}

/* Adjacent pairs, kept for searching. */
typedef struct {
    size_t count;
    Sight sights[N_CLUES][2];
} Clues;

static void gather_clues(Fit *fit, Clues *clues) {
    fit->n_pairs = clues->count = 0;
    add_pairs(fit, N_CLUES, 0);
    for (size_t i = 0, count = min_size(fit->n_pairs, N_CLUES); i < count; i++) {
        Sight *sights = clues->sights[clues->count];
        t4_see_pair(fit, &fit->pairs[i * fit->n_pairs / count], sights);
        clues->count += sights[0].is_sure && sights[1].is_sure;
    }
}

/* Tries the multiples of a quarter millimetre. On a grid, the leftovers are a small part of the unit. */
static void find_range_unit(Fit *fit, const Clues *clues) {
    double least = -3.1; /* bits; random leftovers give -2.4 */
    fit->sensor->range_unit = FINE_RANGE_UNIT;
    fit->has_range_unit = 0;
    for (int quarters = 2; quarters <= 40; quarters++) {
        double unit = quarters * 0.00025, bits = 0, count = 2;
        for (size_t i = 0; i < clues->count; i++) {
            double change = magnitude(clues->sights[i][1].range - clues->sights[i][0].range);
            if (change < 7e-4 || change > 0.3) continue;
            bits += rough_log2((magnitude(off_grid(change, unit)) + 2e-6) / unit);
            count++;
        }
        if (bits / count >= least) continue;
        least = bits / count;
        fit->sensor->range_unit = as_float(unit);
        fit->has_range_unit = 1;
    }
    fit->per_unit = 1 / fit->sensor->range_unit;
}

/* A clue as the search for the rate of turn needs it. Sideways, its units are ticks. */
typedef struct {
    float elapsed, range_miss, tick_miss, jolt_range, jolt_ticks, turn_ticks, metres_per_tick, blur;
} Turning;

/* The mean bits of the misses if the vehicle turns about the sensor's axis by `rate` radians per tick, and
 * does so in `jolt_rate` jolts per tick unless that is NULL. */
WIDE static double turning_bits(const Turning *turnings, size_t count, float rate, const float *jolt_rate) {
    float bits = 0;
    for (const Turning *t = turnings; t < turnings + count; t++) {
        float due = jolt_rate ? *jolt_rate * t->elapsed : 0, least = FLT_MAX;
        float below = due - 0.5f + 0x1.8p23f - 0x1.8p23f;
        for (int i = 0; i <= (jolt_rate != NULL); i++) {
            float ahead = jolt_rate ? below + (float)i - due : 0,
                  range = t->range_miss - ahead * t->jolt_range;
            float ticks = t->tick_miss - ahead * t->jolt_ticks - rate * t->turn_ticks;
            float side = (ticks - (ticks + 0x1.8p23f - 0x1.8p23f)) * t->metres_per_tick;
            float square = (range * range + side * side + t->blur) / (1.01f - __builtin_fabsf(ahead));
            least = square < least ? square : least;
        }
        bits += (float)bits_of_float(least) * 0x1p-23f;
    }
    return bits / (double)count;
}

/* Turns the track about the sensor's axis. That changes when each azimuth is reached. */
static void spin_track(Sensor *sensor, Vec axis, double rate) {
    const double middle = sensor->knots[N_KNOTS / 2].time;
    for (Knot *knot = sensor->knots; knot < sensor->knots + N_KNOTS; knot++) {
        double radians = rate * (knot->time - middle) / (1 + rate / TICK_RADIANS);
        knot->turn = turned(knot->turn, scale(radians, axis));
        knot->time -= radians / TICK_RADIANS;
    }
}

static void describe_turnings(const Fit *fit, const Clues *clues, Vec lever, Turning *turnings) {
    for (size_t i = 0; i < clues->count; i++) {
        const Sight *first = clues->sights[i], *second = first + 1;
        Link link = link_with(fit, first, second, vec(0, 0, 0));
        Vec jolt = as_misses(second, scale(2 * PI * JOLT, sideways(add(second->arm, lever))));
        double elapsed = second->time - first->time, blur = 1e-6 * (second->range + 3),
               has_ranges = fit->has_range_unit;
        turnings[i] = (Turning){(float)elapsed,
                                (float)(has_ranges * link.miss.x),
                                (float)(link.miss.y / second->sweep),
                                (float)(has_ranges * jolt.x),
                                (float)(jolt.y / second->sweep),
                                (float)(elapsed * second->radius / second->sweep),
                                (float)second->sweep,
                                (float)(blur * blur)};
    }
}

/* Searches up to `widest` either way, and returns the least bits. The axis of jolts is `upright` to the
 * sensor's. */
static double search_rates(const Turning *turnings, size_t count, double widest, const double *upright,
                           double *best) {
    double least = DBL_MAX;
    *best = 0;
    for (int n_steps = 24, round = 0; round < 3; round++, n_steps = 3) {
        const double centre = *best, step = widest / 24 / (1 << 2 * round);
        for (int i = -n_steps; i <= n_steps; i++) {
            double rate = centre + i * step;
            float jolt_rate = (float)(rate / (2 * PI * JOLT));
            double bits = turning_bits(turnings, count, (float)(upright ? rate * *upright : rate),
                                       upright ? &jolt_rate : NULL) +
                          0.05 * magnitude(rate) / widest;
            if (bits < least) least = bits, *best = rate;
        }
    }
    return least;
}

/* Beams that start away from the axis may also start to its side. Then a change of range turns the azimuth.
 */
static void find_side_offset(Fit *fit, const Clues *clues) {
    double least = DBL_MAX, best = 0;
    for (double aside = -0.025; aside < 0.0251; aside += 0.001) {
        Angle sum = {0,
                     0}; /* of the leftovers as directions, which a steady turn of the vehicle only turns */
        for (size_t i = 0; i < clues->count; i++) {
            const Sight *first = clues->sights[i], *second = first + 1;
            const double turned =
                aside * (1 / (second->radius + fit->beam_offset) - 1 / (first->radius + fit->beam_offset)) /
                TICK_RADIANS;
            const Angle leftover = angle_of_turns(second->time - first->time - turned);
            sum.cos += leftover.cos, sum.sin += leftover.sin;
        }
        const double bits = 20 * magnitude(aside) - square_root(sum.cos * sum.cos + sum.sin * sum.sin);
        if (bits < least) least = bits, best = aside;
    }
    for (uint32_t i = 0; i < fit->sensor->n_lasers; i++) fit->sensor->lasers[i].start.y += best;
}

/* Elevations and ranges do not show a turn about the sensor's axis. Whole ticks do, and so do jolts. */
static void find_rate_of_turn(Fit *fit, const Clues *clues) {
    Sensor *sensor = fit->sensor;
    const Pose start = pose_on(sensor, 0, sensor->knots[0].time);
    const double speed = metres_a_second(sensor);
    double stride = 0, rates[2] = {0, 0}, least[2] = {DBL_MAX, DBL_MAX};
    for (size_t i = 0; i < clues->count; i++)
        stride +=
            rough_log2(magnitude(clues->sights[i][1].time - clues->sights[i][0].time)) / (double)clues->count;
    const int is_moving = speed > 0.1, n_shifts = speed > 14 ? 3 : 1;
    const double widest =
        at_least(0.55 * TICK_RADIANS / rough_exp2(stride), is_moving ? 0.8 / TICKS_PER_SECOND : 0);
    Turning turnings[N_CLUES];
    Vec lever = start.origin;
    for (int i = 0; i < n_shifts; i++) {
        /* The centre of the jolts is the vehicle's origin, which may have been moved up to half a scan ahead.
         */
        const Vec tried = add_scaled(start.origin, -TURN / 2 * (i + 0.5) / n_shifts, mean_velocity(sensor));
        describe_turnings(fit, clues, tried, turnings);
        double rate = 0, bits = is_moving
                                    ? search_rates(turnings, clues->count, widest, &start.axes.z.z, &rate)
                                    : DBL_MAX;
        if (bits < least[1]) least[1] = bits, rates[1] = rate, lever = tried;
    }
    least[0] = search_rates(turnings, clues->count, widest, NULL, &rates[0]);
    if (least[1] < least[0] + (speed > 1 ? 0.1 : -0.5)) {
        sensor->jolt = JOLT;
        sensor->jolts_per_time = rates[1] / (2 * PI * JOLT);
        rates[0] = rates[1] * start.axes.z.z;
    }
    spin_track(sensor, start.axes.z, rates[0]);
    const Axes axes = pose_on(sensor, 0, sensor->knots[0].time).axes;
    if (sensor->jolt != 0) sensor->lever = along(&axes, vec(lever.x, lever.y, 0));
}

/* Improves the sensor for as long as that pays. */
static void refine(Fit *fit, unsigned uses, PairKind kind, int n_rounds) {
    double before = DBL_MAX, side_before = DBL_MAX;
    for (int round = 0; round < n_rounds; round++) {
        t4_improve_by_pairs(fit, uses | USE_LASERS);
        update_acceleration(fit->sensor);
        double miss = fit->noise[kind].z * (uses & USE_RANGES ? fit->noise[kind].x : fit->noise[kind].z) *
                      (uses & USE_TICKS ? fit->noise[ADJACENT].y * fit->noise[ADJACENT].x * 1e8 : 1);
        /* Where each beam starts to the side shows only in the ticks, and takes a few rounds. */
        if (fit->beam_offset != 0 && uses & USE_TICKS
                ? round >= 2 && fit->noise[ADJACENT].y > 0.8 * side_before
                : miss > 0.6 * before || miss < 1e-11)
            break;
        side_before = fit->noise[ADJACENT].y;
        before = miss;
    }
}

void t4_find_units(Fit *fit) {
    const size_t count = min_size(130 + 4 * fit->sensor->n_lasers, MAX_PAIRS / 3);
    Clues clues;
    fit->has_range_offsets = 0;
    spread_knots(fit);
    estimate_stride(fit);
    /* Pairs that are far apart say more, but their whole units are sure only once the track is nearly right.
     */
    fit->n_pairs = 0;
    add_pairs(fit, count, 1500);
    refine(fit, USE_BEAM_OFFSET, APART, 3);
    if (fit->beam_offset < LEAST_BEAM_OFFSET) fit->beam_offset = 0;
    gather_clues(fit, &clues);
    find_range_unit(fit, &clues);
    if (fit->beam_offset != 0) find_side_offset(fit, &clues);
    const unsigned ranges = fit->has_range_unit ? USE_RANGES : 0;
    for (double ticks = fit->noise[APART].z > 3e-6 ? 130 : 650; ranges && ticks < 1000; ticks *= 5) {
        fit->n_pairs = 0;
        add_pairs(fit, count, ticks);
        refine(fit, ranges, APART, ticks > 500 ? 1 : 2);
    }
    measure_lasers(fit);
    fit->n_pairs = 0;
    add_singles(fit, 2 * count);
    refine(fit, ranges, SINGLE, 2);
    gather_clues(fit, &clues);
    if (clues.count) find_rate_of_turn(fit, &clues);
    fit->n_pairs = 0;
    add_singles(fit, 2 * count);
    add_pairs(fit, count, 0);
    refine(fit, ranges | USE_TICKS, SINGLE, fit->beam_offset != 0 ? 6 : 2);
}
