#include "links.h"

#include "sight.h"

#define MAX_LINK_TICKS 250
#define MAX_SHUFFLE 200

/* An insertion sort, since at most neighbours are out of order. */
static void sort_by_time(const Spot *spots, uint32_t *points, uint32_t n_points) {
    size_t n_moves_left = 16 * (size_t)n_points;
    for (uint32_t i = 1; i < n_points; i++) {
        uint32_t point = points[i], place = i;
        for (;
             spots[point].is_timed && place && n_moves_left &&
             (!spots[points[place - 1]].is_timed || spots[points[place - 1]].time > spots[point].time + 3) &&
             i - place < MAX_SHUFFLE;
             place--, n_moves_left--)
            points[place] = points[place - 1];
        points[place] = point;
    }
}

static void glance_at(Sight *sights, const Fit *fit, uint32_t laser, const uint32_t *points, uint32_t n_left,
                      double shift) {
    uint32_t chosen[N_GLANCED];
    float times[N_GLANCED];
    for (uint32_t i = 0; i < N_GLANCED; i++) {
        const Spot *spot = &fit->spots[chosen[i] = points[min_size(i, n_left - 1)]];
        times[i] = spot->is_timed || !i ? spot->time + (float)shift : times[i - 1];
    }
    t4_glance(sights, fit, &fit->sensor->lasers[laser], chosen, times);
}

INLINE void link_laser(Fit *fit, uint32_t laser, double rise) {
    const double blur = at_most(1e-4 + 20 * fit->noise[SINGLE].z, 1e-2),
                 slack = fit->has_range_unit ? 4 * fit->noise[SINGLE].x : blur;
    const uint32_t *points = fit->by_laser + fit->laser_starts[laser],
                   size = fit->laser_starts[laser + 1] - fit->laser_starts[laser];
    Sight sights[N_GLANCED], kept = {.is_sure = 0}, *last = &kept;
    double shift = 0, ticks = 0, jolts = 0, start = 0, certainty = 0;
    for (uint32_t place = 0; place < size; place++) {
        if (place % N_GLANCED == 0) {
            if (last != &kept) copy_glance(&kept, last);
            last = &kept;
            glance_at(sights, fit, laser, points + place, size - place, shift);
        }
        Spot *spot = &fit->spots[points[place]];
        Sight *sight = &sights[place % N_GLANCED];
        if (!spot->is_timed) continue;
        if (!sight->is_sure || magnitude(sight->time - sights[N_GLANCED / 2].time) > 700)
            t4_see(sight, fit, &fit->sensor->lasers[laser], sight->point, spot->time + shift);
        if (!(spot->is_timed =
                  sight->is_sure && magnitude(sight->rise - rise) < 2e-4 + blur * (0.1 + sight->per_range)))
            continue;
        if (!last->is_sure || magnitude(sight->time - spot->time - shift) > 30)
            shift = nearest(sight->time - spot->time);
        Link link = {nearest(sight->time - start - ticks),
                     last->is_sure ? nearest(fit->sensor->jolts_per_time * (sight->time - last->time)) : 0,
                     {0, 0, 0}};
        if (last->is_sure && magnitude(link.ticks) < at_least(MAX_LINK_TICKS, 2.5 * fit->stride)) {
            link = link_of(fit, last, sight);
            spot->ticks = (int16_t)within(link.ticks, 30000);
        }
        spot->all_ticks = nearest_int(ticks += link.ticks);
        spot->jolts = (int16_t)within(jolts += link.jolts, 30000);
        /* Jolts blur the times of near points, but not their links. */
        const double time_blur = slack * magnitude(sight->per_sweep),
                     weight = 1 / (time_blur * time_blur + 0.01);
        certainty = (spot->ticks == NO_LINK ? 0 : 0.95 * at_most(certainty, 1)) + weight;
        start += (sight->time - ticks - start) * weight / certainty;
        spot->time = (float)(start + ticks);
        spot->blur = (uint8_t)at_most(time_blur, 255);
        last = sight;
    }
}

WIDE void t4_link_spots(Fit *fit) {
    for (uint32_t i = 0; i < fit->sensor->n_lasers; i++) {
        Laser *laser = &fit->sensor->lasers[i];
        const Angle elevation = angle_of_turns(laser->elevation);
        if (fit->cloud.layout != RING_BY_RING)
            sort_by_time(fit->spots, fit->by_laser + fit->laser_starts[i],
                         fit->laser_starts[i + 1] - fit->laser_starts[i]);
        link_laser(fit, i, elevation.sin);
        laser->start =
            add(laser->start, vec(fit->beam_offset * elevation.cos, 0, -fit->beam_offset * elevation.sin));
    }
}
