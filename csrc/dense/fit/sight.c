/* Turning points back into times, ranges and elevations, and pairs into whole steps. */
#include "sight.h"

#define N_TIME_GUESSES 5

double t4_atan2(double y, double x) {
    double low = at_most(magnitude(x), magnitude(y)), high = at_least(magnitude(x), magnitude(y));
    int is_wide = low > 0.41421356 * high;
    double t = (is_wide ? low - high : low) / at_least(is_wide ? low + high : high, DBL_MIN);
    double t2 = t * t, t4 = t2 * t2, t8 = t4 * t4;
    /* Taylor's series, with the last term adjusted for those left out. */
    double series = (1 - t2 * (1. / 3)) + t4 * (1. / 5 - t2 * (1. / 7)) +
                    t8 * ((1. / 9 - t2 * (1. / 11)) + t4 * (1. / 13 - t2 * (1. / 15)) +
                          t8 * (1. / 17 - t2 * (1. / 21.8)));
    double radians = t * series + (is_wide ? PI / 4 : 0);
    radians = magnitude(y) > magnitude(x) ? PI / 2 - radians : radians;
    radians = x < 0 ? PI - radians : radians;
    return y < 0 ? -radians : radians;
}

/* The origin depends on the time and the time on the azimuth from there, so this iterates from a guess. */
Sight t4_sight(const Track *track, Vec point, double time, double lag) {
    Sight sight;
    for (int round = 0;; round++) {
        sight.span = span_at(track, (int32_t)within(time, END_TIME));
        const Pose pose = pose_at(track, sight.span, time), *rate = &track->spans[sight.span].per_tick;
        /* Between knots the axes are a little short, and the decoder multiplies by them. */
        Vec arm = sub(point, pose.origin), local = vec(dot(arm, pose.x), dot(arm, pose.y), dot(arm, pose.z));
        local = vec(local.x * (2 - dot(pose.x, pose.x)), local.y * (2 - dot(pose.y, pose.y)),
                    local.z * (2 - dot(pose.z, pose.z)));
        double level = local.x * local.x + local.y * local.y;
        sight.radius = __builtin_sqrt(level + 1e-18);
        sight.range = __builtin_sqrt(level + local.z * local.z + 1e-18);
        double per_radius = 1 / sight.radius, per_range = 1 / sight.range;
        sight.ray = ray_of(&pose, (Angle){local.x * per_radius, local.y * per_radius},
                           (Angle){sight.radius * per_range, local.z * per_range});
        Vec turning = add_scaled(mix(local.x, rate->x, local.y, rate->y), local.z, rate->z);
        sight.carried = sight.sweep = along(&sight.ray, add(rate->origin, turning));
        double spin = sight.radius * TICK_RADIANS;
        /* Close to a fast sensor, the motion can cancel the spin or outdo it. */
        double sweep = sight.carried.y + spin;
        sight.sweep.y = sweep < 0 ? at_most(sweep, -spin / 32) : at_least(sweep, spin / 32);

        double ahead = t4_atan2(local.y, local.x) * (1 / TICK_RADIANS) - (time + lag);
        double ticks = (ahead - TURN * nearest(ahead * (1. / TURN))) * spin / sight.sweep.y;
        time += ticks = within(ticks, at_least(2 * magnitude(ticks * sight.sweep.y / spin), 100));
        if (magnitude(ticks) < 1.5 || round == 7) {
            sight.time = time;
            sight.range -= ticks * sight.carried.x;
            sight.rise = (local.z - ticks * sight.carried.z * sight.radius * per_range) * per_range;
            return sight;
        }
    }
}

static Link link_with(const Fit *fit, const Sight *first, const Sight *second, double jolts, Vec shift) {
    double ticks = second->time - first->time;
    Link link = {.ticks = nearest(ticks - shift.y / second->sweep.y), .jolts = jolts};
    Vec seen = vec(second->range - first->range, 0, elevation_gap(first, second) * second->range);
    link.miss = sub(add_scaled(seen, ticks - link.ticks, second->sweep), shift);
    link.units = nearest(link.miss.x / fit->model.range_unit);
    link.miss.x -= link.units * fit->model.range_unit;
    return link;
}

Link t4_link(const Fit *fit, const Sight *first, const Sight *second) {
    const Model *model = &fit->model;
    if (model->jolt_radians == 0) return link_with(fit, first, second, 0, vec(0, 0, 0));
    Vec arm = scale(second->range, second->ray.out);
    Vec one = scale(model->jolt_radians, jolted(model, &second->ray, arm));
    double due = model->jolts_per_tick * nearest(second->time - first->time), least = DBL_MAX;
    Link best = {0};
    for (int surprise = -1; surprise <= 1; surprise++) {
        double jolts = nearest(due) + surprise;
        Link link = link_with(fit, first, second, jolts, scale(jolts - due, one));
        double square = dot(link.miss, link.miss) * (1 + (jolts - due) * (jolts - due));
        if (square < least) least = square, best = link;
    }
    return best;
}

double t4_link_bits(const Fit *fit, const Link *link, double reach) {
    double least = 1e-5 * reach;
    double bits = rough_log2(magnitude(link->miss.z) + least);
    if (fit->has_range_unit)
        bits += rough_log2(magnitude(link->miss.x) + least) + rough_log2(magnitude(link->miss.y) + least);
    return bits;
}

/* One azimuth can be two times, where the scan's end overlaps its start; close to a fast sensor, more. */
void t4_find_time(const Fit *fit, Pair *pair) {
    double least = DBL_MAX, tried = -TURN;
    for (int guess = 0; guess < N_TIME_GUESSES; guess++) {
        double time = START_TIME + guess * TURN / (N_TIME_GUESSES - 1);
        Sight first = t4_sight(&fit->track, pair->first, time, pair->lag);
        if (!(first.time >= 0 && first.time <= END_TIME) || magnitude(first.time - tried) < 2) continue;
        Sight second = t4_sight(&fit->track, pair->second, tried = first.time, pair->lag);
        Link link = t4_link(fit, &first, &second);
        double bits = t4_link_bits(fit, &link, pair->reach) + magnitude(first.time - END_TIME / 2) / TURN;
        if (bits < least) least = bits, pair->time = first.time;
    }
}
