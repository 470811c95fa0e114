#include "polish.h"

#include "misses.h"
#include "normals.h"
#include "sight.h"
#include "track.h"

#define TRACK_SAMPLES 7000
#define SETTLED_NOISE 2e-7 /* about what the rounding of float32 leaves */
#define MAX_SAMPLES 96     /* of one laser */
#define FAR_OFF_SIZE 20

typedef struct {
    Miss miss;
    uint32_t point;
} Sample;

enum { LEVER }; /* the shared unknowns */

typedef struct {
    Knot knots[MAX_BASIS];
    uint32_t n_knots;
} OldTrack;

/* Least squares for a straight line. */
typedef struct {
    double n, x, y, xx, xy;
} Trend;

static void add_to_trend(Trend *t, double x, double y) {
    t->n++, t->x += x, t->y += y, t->xx += x * x, t->xy += x * y;
}
static double slope_of(const Trend *t) {
    return (t->n * t->xy - t->x * t->y) / at_least(t->n * t->xx - t->x * t->x, 1e-9);
}
static double at_zero(const Trend *t) { return (t->y - slope_of(t) * t->x) / t->n; }

/* The knot for a firing's new time. The jolts and ticks that were counted around there have to come out as
 * the old track had them. */
static Knot retimed_knot(const Fit *fit, uint32_t number, uint32_t reach) {
    const Sensor *sensor = fit->sensor;
    const double *times = fit->scratch.firings.times;
    Trend jolts = {0, 0, 0, 0, 0}, ticks = jolts, old_time = jolts;
    for (uint32_t i = number - (uint32_t)min_size(number, reach);
         i <= number + reach && i < sensor->n_firings; i++) {
        const Firing *firing = &sensor->firings[i];
        const double later = firing->time - sensor->firings[number].time;
        add_to_trend(&jolts, later, firing->jolts - sensor->jolts_per_time * firing->time);
        add_to_trend(&ticks, later, times[i] - firing->ticks);
        add_to_trend(&old_time, later, times[i]);
    }
    const double time = at_zero(&old_time), ahead = 2 * PI * sensor->jolt * at_zero(&jolts);
    const uint32_t span = span_near(sensor, time);
    const Pose pose = pose_on(sensor, span, time);
    const Knot *from = &sensor->knots[span];
    const double late = (time - from->time) / (from[1].time - from->time);
    const Vec turn = turned(mix(1 - late, from->turn, late, from[1].turn),
                            scale(at_zero(&ticks) * TICK_RADIANS, pose.axes.z));
    return (Knot){sensor->firings[number].time,
                  add_scaled(pose.origin, -ahead, sideways(from_axes(&pose.axes, sensor->lever))),
                  turned(turn, vec(0, 0, -ahead))};
}

/* Gives the firings their times, and moves the knots from the time that the azimuth tells to that. Most
 * sensors fire by a clock. Otherwise the time is taken to follow each point's own azimuth. */
static void set_times(Fit *fit, const OldTrack *old, int32_t stride, int has_clock) {
    Sensor *sensor = fit->sensor;
    const uint32_t n_firings = sensor->n_firings, n_knots = (uint32_t)min_size(old->n_knots, n_firings / 4);
    memcpy(sensor->knots, old->knots, sizeof old->knots);
    sensor->n_knots = old->n_knots;
    sensor->time_per_tick = !has_clock;
    Trend jolts = {0, 0, 0, 0, 0};
    for (uint32_t i = 0; i < n_firings; i++) {
        Firing *firing = &sensor->firings[i];
        firing->time = has_clock ? fit->scratch.firings.clock[i] * stride : firing->ticks;
        add_to_trend(&jolts, firing->time, firing->jolts);
    }
    sensor->jolts_per_time = as_float(slope_of(&jolts));
    for (uint32_t i = 0; i < n_firings; i++) sensor->firings[i].jolts -= nearest_int(at_zero(&jolts));
    Knot knots[MAX_BASIS];
    for (uint32_t i = 0; i < n_knots; i++) {
        knots[i] = retimed_knot(fit, i * (n_firings - 1) / (n_knots - 1), n_firings / n_knots / 2 + 2);
        if (i) knots[i].time = at_least(knots[i].time, knots[i - 1].time + 1);
    }
    memcpy(sensor->knots, knots, sizeof knots);
    sensor->n_knots = n_knots;
    t4_lay_rays(fit);
}

INLINE void miss_of(Miss *miss, const Fit *fit, uint32_t point, int may_pick) {
    measure_miss(miss, fit, point_at(&fit->cloud, point), fit->spots[point].laser, fit->spots[point].firing,
                 may_pick);
    if (may_pick || !fit->has_nudges || !fit->spots[point].nudge) return;
    miss->miss = add_scaled(miss->miss, -(miss->nudge = fit->spots[point].nudge),
                            t4_nudge_move(miss, fit, fit->spots[point].firing));
    miss->size = size_against_noise(fit, miss, miss->miss);
}

/* The bits by which the misses in range jump where the azimuth advances unevenly. */
static double uneven_bits(const Fit *fit, int32_t stride) {
    double bits = 0;
    size_t count = 0;
    for (size_t place = 1; place < fit->cloud.n_points; place++) {
        const uint32_t points[2] = {fit->by_laser[place - 1], fit->by_laser[place]};
        const Spot *before = &fit->spots[points[0]], *spot = &fit->spots[points[1]];
        if (spot->ticks == NO_LINK || spot->ticks == stride || before->firing == NO_POINT ||
            spot->firing != before->firing + 1 || spot->laser != before->laser)
            continue;
        Miss misses[2];
        for (int i = 0; i < 2; i++) miss_of(&misses[i], fit, points[i], 0);
        const Vec jump = sub(misses[1].miss, misses[0].miss);
        bits += rough_log2(magnitude(fit->has_range_unit ? jump.x : jump.z) + 1e-6);
        count++;
        place += min_size(count * count / 256, fit->cloud.n_points / 100);
    }
    return bits;
}

static void choose_times(Fit *fit, int32_t stride) {
    Sensor *sensor = fit->sensor;
    OldTrack old = {.n_knots = sensor->n_knots};
    memcpy(old.knots, sensor->knots, sizeof old.knots);
    double bits[2] = {1, 0};
    for (int has_clock = !(metres_a_second(sensor) > 0.1); has_clock < 2; has_clock++) {
        set_times(fit, &old, stride, has_clock);
        bits[has_clock] = uneven_bits(fit, stride);
    }
    if (bits[0] < bits[1] - 10) set_times(fit, &old, stride, 0);
}

INLINE void add_point(Fit *fit, uint32_t point, const Miss *miss, double usual_size) {
    const Sensor *sensor = fit->sensor;
    const Spot *spot = &fit->spots[point];
    const Firing *firing = &sensor->firings[spot->firing];
    const Head *head = &fit->beams->heads[spot->firing];
    const uint32_t span = t4_basis_span(&fit->normals, sensor, firing->time);
    const double late = lateness(&fit->normals, sensor, span, firing->time + sensor->lasers[spot->laser].lag);
    const double ahead = (firing->jolts + miss->jolt -
                          sensor->jolts_per_time * (firing->time + sensor->lasers[spot->laser].lag)) *
                         2 * PI * sensor->jolt;
    const Vec weights = weights_of(fit, miss, usual_size), round = cross(head->z, miss->arm),
              upwards = cross(miss->arm, miss->ray.y);
    Equations equations;
    memset(&equations, 0, sizeof equations);
    for (int axis = 0; axis < 3; axis++) {
        double *factors = equations.factors[axis];
        const Vec way = axis_of(&miss->ray, axis);
        add_pull(factors, late, miss->arm, way);
        factors[SHARED_FACTORS + LEVER] = ahead * way.y;
        factors[SHARED_FACTORS + LEVER + 1] = -ahead * way.x;
        factors[OWN_FACTORS + ELEVATION] = dot(way, upwards);
        factors[OWN_FACTORS + AZIMUTH] = dot(way, round);
        factors[OWN_FACTORS + LAG] = dot(way, head->velocity);
        factors[OWN_FACTORS + START + axis] = 1;
        factors[MISS_FACTOR] = part(miss->miss, axis);
        equations.weights[axis] = part(weights, axis);
    }
    t4_add_equations(&fit->normals, &equations, span, spot->laser);
}

/* Lasers are believed to start as close to the origin as they mostly seem to. */
static void add_priors(Fit *fit) {
    const Sensor *sensor = fit->sensor;
    Normals *normals = &fit->normals;
    t4_add_track_priors(normals, sensor, 1);
    for (size_t i = 0; i < N_SHARED; i++) t4_add_shared_prior(normals, i, 0, 0.3);
    NoiseMeter starts = {{0, 0, 0}, 0};
    for (uint32_t i = 0; i < sensor->n_lasers; i++) meter_miss(&starts, sensor->lasers[i].start, 1e-9);
    const double least = 0.2 * fit->miss_noise.z;
    const Vec usual = add(scale(2, metered_noise(&starts)), vec(least, least, least));
    for (uint32_t i = 0; i < sensor->n_lasers; i++) {
        t4_add_own_prior(normals, i, ELEVATION, 0, 0.01);
        t4_add_own_prior(normals, i, AZIMUTH, 0, 0.01);
        t4_add_own_prior(normals, i, LAG, 0, 30);
        for (int axis = 0; axis < 3; axis++) {
            const double start = part(sensor->lasers[i].start, axis);
            t4_add_own_prior(normals, i, START + (size_t)axis, -start,
                             part(usual, axis) + 0.3 * magnitude(start));
        }
    }
}

/* Measures a sample of the laser's points. Returns their number, and leaves their usual size in `usual_size`.
 */
INLINE size_t sample_laser(const Fit *fit, uint32_t laser, size_t count, int may_pick, Sample *samples,
                           double *usual_size) {
    const uint32_t *points = fit->by_laser + fit->laser_starts[laser],
                   size = fit->laser_starts[laser + 1] - fit->laser_starts[laser];
    const size_t share =
        min_size(min_size(size, MAX_SAMPLES),
                 (count / fit->sensor->n_lasers + count * size / fit->cloud.n_points + 2) / 2);
    size_t n_samples = 0;
    double logs = 0;
    for (size_t i = 0; i < share; i++) {
        Sample *sample = &samples[n_samples];
        sample->point = points[(sample_place(i, share, size) + (laser + count) * 7919) % size];
        if (fit->spots[sample->point].firing == NO_POINT) continue;
        miss_of(&sample->miss, fit, sample->point, may_pick);
        if (sample->miss.size < 1e16) logs += rough_log2(sample->miss.size), n_samples++;
    }
    *usual_size = at_least(rough_exp2(logs / at_least((double)n_samples, 1)) / 2, 1);
    return n_samples;
}

WIDE static void measure_noise(Fit *fit, int may_pick) {
    NoiseMeter meter = {{0, 0, 0}, 0};
    Sample samples[MAX_SAMPLES];
    t4_lay_rays(fit);
    for (uint32_t laser = 0; laser < fit->sensor->n_lasers; laser++)
        for (size_t i = sample_laser(fit, laser, 200, may_pick, samples, &(double){0}); i--;)
            meter_miss(&meter, scale(1 / samples[i].miss.scale, samples[i].miss.miss), 1e-9);
    set_noise(fit, metered_noise(&meter));
}

/* A laser that is far off is judged by its own standard, and without steps of its own, which would hide why.
 */
WIDE static void add_samples(Fit *fit, size_t count, int may_pick) {
    Sample samples[MAX_SAMPLES];
    for (uint32_t laser = 0; laser < fit->sensor->n_lasers; laser++) {
        double usual_size;
        size_t n_samples = sample_laser(fit, laser, count, may_pick, samples, &usual_size);
        if (may_pick && usual_size > FAR_OFF_SIZE)
            n_samples = sample_laser(fit, laser, count, 0, samples, &usual_size);
        int32_t nudge = 0, lead = 1;
        for (size_t i = 0; i < n_samples; i++) {
            add_point(fit, samples[i].point, &samples[i].miss, usual_size);
            vote(&nudge, &lead, (int32_t)samples[i].miss.nudge);
        }
        /* A nudge that most of its points have belongs to the laser. */
        if (may_pick && usual_size <= FAR_OFF_SIZE && 4 * lead > (int32_t)n_samples) {
            fit->sensor->lasers[laser].azimuth += nudge * fit->sensor->tick;
            fit->sensor->lasers[laser].lag += nudge * (double)fit->sensor->time_per_tick;
        }
    }
}

static void improve_lasers(Fit *fit, size_t per_laser, int may_pick) {
    Sensor *sensor = fit->sensor;
    t4_start_normals(&fit->normals, sensor, sensor->n_lasers);
    add_samples(fit, 200 + per_laser * sensor->n_lasers, may_pick);
    add_priors(fit);
    const double *changes = t4_apply_normals(&fit->normals, sensor);
    const Axes axes = pose_on(sensor, 0, sensor->knots[0].time).axes;
    if (changes) sensor->lever = add(sensor->lever, along(&axes, vec(changes[LEVER], changes[LEVER + 1], 0)));
    measure_noise(fit, may_pick);
}

/* Some errors grow with the range and some do not. Finds the reach under which they are most alike. */
static void choose_reach(Fit *fit) {
    enum { N_REACHES = 10 };
    double sums[N_REACHES] = {0}, squares[N_REACHES] = {0}, count = 1e-9, least = DBL_MAX, log_scales = 0;
    const double old_reach = fit->sensor->reach;
    for (size_t i = 0; i < 256; i++) {
        const uint32_t point = (uint32_t)sample_place(i, 256, fit->cloud.n_points);
        Miss miss;
        if (fit->spots[point].firing == NO_POINT) continue;
        miss_of(&miss, fit, point, 1);
        if (!(miss.size < 1e3)) continue;
        const double square = dot(miss.miss, miss.miss);
        for (int j = 0; j < N_REACHES; j++) {
            const double scale = miss.scale - old_reach + 0.125 * (1 << j),
                         bits = rough_log2(square / (scale * scale));
            sums[j] += bits, squares[j] += bits * bits;
        }
        count++;
        log_scales += rough_log2(miss.scale);
    }
    const double mean_scale = at_least(rough_exp2(log_scales / count), old_reach);
    for (int j = 0; j < N_REACHES; j++) {
        const double spread =
            squares[j] - sums[j] * sums[j] / count + 0.02 * count * magnitude(j - 3 - rough_log2(old_reach));
        if (spread < least) least = spread, fit->sensor->reach = 0.125 * (1 << j);
    }
    set_noise(fit, scale(mean_scale / (mean_scale + fit->sensor->reach - old_reach), fit->miss_noise));
}

/* The noise of x, y and z is what differs between successive points, since a drift takes up the rest. */
static void measure_axis_noise(Fit *fit) {
    NoiseMeter meter = {{0, 0, 0}, 0};
    for (size_t i = 0; i < 256; i++) {
        const uint32_t *points = fit->by_laser + sample_place(i, 256, fit->cloud.n_points - 1);
        Vec errors[2];
        if (fit->spots[points[0]].firing == NO_POINT || fit->spots[points[1]].firing == NO_POINT) continue;
        for (int j = 0; j < 2; j++) {
            Miss miss;
            miss_of(&miss, fit, points[j], 1);
            errors[j] = scale(1 / miss.scale, from_axes(&miss.ray, miss.miss));
        }
        if (length(sub(errors[1], errors[0])) > 0) meter_miss(&meter, sub(errors[1], errors[0]), 1e-10);
    }
    const Vec noise = scale(1.5, metered_noise(&meter));
    fit->axis_noise = vec(at_most(noise.x, 0.1), at_most(noise.y, 0.1), at_most(noise.z, 0.1));
}

/* Stores each number about as finely as the noise warrants. */
static void choose_steps(Fit *fit) {
    Sensor *sensor = fit->sensor;
    const double noise = at_most(fit->miss_noise.z, fit->miss_noise.y), speed = length(mean_velocity(sensor));
    sensor->angle_step = as_float(at_least(at_most(0.4 * noise / (2 * PI), 1e-5), FINEST_ANGLE_STEP));
    sensor->metre_step = as_float(10 * sensor->angle_step * (sensor->reach + 1));
    sensor->time_step = as_float(at_least(at_most(sensor->metre_step / speed, 16), FINEST_TIME_STEP));
    for (Firing *firing = sensor->firings; firing < sensor->firings + sensor->n_firings; firing++) {
        firing->fine_time = nearest_int(firing->fine_time * FINEST_TIME_STEP / sensor->time_step);
        firing->fine_azimuth = nearest_int(firing->fine_azimuth * FINEST_ANGLE_STEP / sensor->angle_step);
    }
    if (!fit->has_range_unit)
        sensor->range_unit =
            as_float(at_least(at_most(3 * fit->miss_noise.y * (sensor->reach + 5), 1e-2), 2e-6));
}

void t4_polish(Fit *fit, int32_t stride) {
    Sensor *sensor = fit->sensor;
    int has_jolts = 0;
    for (uint32_t i = 0; i < sensor->n_firings; i++) has_jolts |= sensor->firings[i].jolts != 0;
    if (!has_jolts) sensor->jolt = sensor->jolts_per_time = 0;
    sensor->tick = as_float(1. / TURN);
    sensor->time_step = FINEST_TIME_STEP;
    sensor->angle_step = FINEST_ANGLE_STEP;
    sensor->reach = as_float(0.2 + length(sensor->knots[sensor->n_knots / 2].origin));
    set_noise(fit, vec(1e-5, 1e-5, 1e-5));
    choose_times(fit, stride);
    measure_noise(fit, 0);
    const size_t hop = 1 + fit->cloud.n_points / TRACK_SAMPLES;
    improve_lasers(fit, 8, 0);
    if (fit->miss_noise.y > 3e-6) improve_lasers(fit, 9, 0);
    t4_fit_track(fit, hop, 0);
    measure_noise(fit, 1);
    choose_reach(fit);
    for (int round = 0; round < 3; round++) {
        const double before = fit->miss_noise.y * fit->miss_noise.z;
        improve_lasers(fit, 14 + (size_t)round, 1);
        t4_fit_track(fit, hop, 1);
        measure_noise(fit, 1);
        if (fit->miss_noise.y * fit->miss_noise.z > 0.5 * before || fit->miss_noise.y < SETTLED_NOISE) break;
    }
    improve_lasers(fit, 25, 1);
    measure_axis_noise(fit);
    choose_steps(fit);
}
