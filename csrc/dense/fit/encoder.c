#include "encoder.h"

#include "assign.h"
#include "columns.h"
#include "firings.h"
#include "free.h"
#include "layout.h"
#include "links.h"
#include "polish.h"
#include "ranks.h"
#include "trace.h"
#include "units.h"

#define SEED_POINTS 6000
#define POINTS_PER_LANE 320
#define LARGE_FRAME_POINTS 100000
#define MIN_POINTS 400     /* of a spinning sensor */
#define MARGIN_POINTS 1500 /* by which a probe may be off */

Encoder t4_take_encoder(Arena *arena, size_t n_points, size_t n_columns) {
    const size_t n_most = min_size(n_points, MAX_SECTION_POINTS);
    Encoder encoder = {.room = t4_take_room(arena, n_points, n_columns),
                       .is_frame_large = n_points > LARGE_FRAME_POINTS};
    Fit *fit = encoder.fit = take(arena, sizeof(Fit));
    encoder.shots = take(arena, n_most * sizeof(Shot));
    encoder.sorted_shots = take(arena, n_most * sizeof(Shot));
    Spot *spots = take(arena, n_most * sizeof(Spot));
    uint32_t *by_laser = take(arena, n_most * sizeof(uint32_t)),
             *by_firing = take(arena, n_most * sizeof(uint32_t));
    uint32_t *records = take(arena, max_size(n_most / N_LANES + 1, POINTS_PER_LANE) * N_LANES *
                                        MAX_RECORDS_PER_ROUND * sizeof(uint32_t));
    if (fit) {
        Section *section = encoder.room.section;
        section->records = records;
        section->rows = encoder.room.rows;
        fit->sensor = &section->sensor, fit->beams = &section->beams;
        fit->spots = spots, fit->by_laser = by_laser, fit->by_firing = by_firing;
    }
    return encoder;
}

static void write_section(Bits *bits, Encoder *encoder, const Kernel *kernel) {
    Room *room = &encoder->room;
    Section *section = room->section;
    t4_choose_floors(section, room->patches);
    t4_code_head(bits, section, &room->runs, section->n_points);
    t4_code_coordinates(bits, section, room->patches, kernel);
    for (size_t column = 3; column < section->n_columns && !bits->has_failed; column++) {
        t4_choose_column(section, column);
        t4_code_column(bits, section, column, kernel);
    }
}

/* Each lane costs about 20 bytes, so a small section leaves some idle. In a large frame that matters less
 * than the time to read it. */
static void share_out(const Encoder *encoder, size_t n_points) {
    const size_t per_lane = encoder->is_frame_large ? POINTS_PER_LANE / 2 : POINTS_PER_LANE;
    set_size(encoder->room.section, n_points, min_size(N_LANES, 1 + n_points / per_lane));
}

/* Describes the order of the file as runs of a sorted order, and returns their number. */
static uint32_t find_runs(Encoder *encoder, Order order) {
    Room *room = &encoder->room;
    const Fit *fit = encoder->fit;
    Runs *runs = &room->runs;
    uint32_t *places = fit->by_firing;
    t4_sort_points(room->section, order, room->section->list, room->sorted);
    for (uint32_t i = 0; i < fit->cloud.n_points; i++) places[fit->by_laser[room->sorted[i]]] = i;
    runs->order = order;
    runs->n_runs = 0;
    for (uint32_t point = 0, last = 0; point < fit->cloud.n_points; last = places[point++]) {
        const uint32_t jump = places[point] - last;
        if (point && (jump == 1 || jump == UINT32_MAX)) runs->spans[runs->n_runs - 1] += jump;
        else runs->jumps[runs->n_runs] = jump, runs->spans[runs->n_runs++] = 0;
    }
    return runs->n_runs;
}

/* Puts the points in the order of coding, and leaves out lasers that are left without any. */
static void arrange_points(Encoder *encoder) {
    Fit *fit = encoder->fit;
    Section *section = encoder->room.section;
    Sensor *sensor = fit->sensor;
    const int is_interleaved = fit->cloud.layout != RING_BY_RING;
    const size_t n_points = fit->cloud.n_points, row_bytes = 4 * section->n_columns;
    if (is_interleaved) t4_sort_by_firing(fit);
    t4_sort_by_laser(fit, is_interleaved ? fit->by_firing : NULL);
    const uint32_t n_traced = sensor->n_lasers;
    sensor->n_lasers = 0;
    for (uint32_t i = 0; i < n_traced; i++)
        if ((sensor->lasers[i].n_points = fit->laser_starts[i + 1] - fit->laser_starts[i]))
            sensor->lasers[sensor->n_lasers++] = sensor->lasers[i];
    share_out(encoder, n_points);
    section->is_free = 0;
    section->noise = fit->axis_noise;
    section->shots = is_interleaved ? encoder->sorted_shots : encoder->shots;
    encoder->room.runs.order = BY_LASER;
    if (!is_interleaved) {
        memcpy(section->rows, fit->cloud.rows, n_points * row_bytes);
        return;
    }
    for (uint32_t i = 0; i < n_points; i++) {
        copy_row(section->rows + i * row_bytes, fit->cloud.rows + fit->by_laser[i] * row_bytes, row_bytes);
        encoder->sorted_shots[i] = encoder->shots[fit->by_laser[i]];
        section->links[lane_place(section, i)] = encoder->sorted_shots[i].firing;
    }
    const uint32_t n_by_firing = find_runs(encoder, BY_FIRING);
    if (n_by_firing > 16 && find_runs(encoder, BY_ECHO) > n_by_firing) find_runs(encoder, BY_FIRING);
}

/* Fits a sensor to the start of the cloud, which it cuts down to the points that are then ready to be
 * written. */
static int fit_sensor(Fit *fit, Shot *shots, uint32_t sure) {
    if (!t4_trace(fit, sure) || fit->cloud.n_points < MIN_POINTS) return 0;
    if (fit->cloud.layout != RING_BY_RING) t4_rank_lasers(fit);
    t4_sort_by_laser(fit, NULL);
    t4_find_units(fit);
    t4_link_spots(fit);
    const int32_t stride = t4_find_firings(fit);
    if (!stride) return 0;
    t4_polish(fit, stride);
    const size_t n_traced = fit->cloud.n_points;
    t4_assign_points(fit, shots);
    return fit->cloud.n_points >= MIN_POINTS && 2 * fit->cloud.n_points > n_traced;
}

static void write_free_points(Bits *bits, Encoder *encoder, const Cloud *frame, size_t begin, size_t end,
                              const Kernel *kernel) {
    Section *section = encoder->room.section;
    for (; begin < end; begin += section->n_points) {
        share_out(encoder, min_size(end - begin, MAX_SECTION_POINTS));
        encoder->fit->cloud = part_of(frame, begin, begin + section->n_points);
        section->is_free = 1;
        section->shots = encoder->shots;
        memcpy(section->rows, encoder->fit->cloud.rows, 4 * frame->n_columns * section->n_points);
        t4_plan_free_points(encoder->fit, section, encoder->shots);
        write_section(bits, encoder, kernel);
    }
}

/* Returns where in the frame the sensor of a seed at `place` seems to be. Its points start at `first` at the
 * earliest. */
static Stretch try_seed(Fit *fit, const Cloud *frame, size_t first, size_t place, unsigned n_failures) {
    first = max_size(first, place - min_size(place, 40000));
    fit->cloud = part_of(frame, first, min_size(frame->n_points, first + MAX_SECTION_POINTS));
    const Cloud start = part_of(frame, place, min_size(frame->n_points, place + SEED_POINTS));
    fit->cloud.layout = t4_guess_layout(&start);
    if (n_failures % 2 && fit->cloud.layout == BY_RING_COLUMN)
        fit->cloud.layout = BY_NEARNESS; /* it may hold something else */
    /* In firing order it takes more points to see much of a turn. */
    const size_t size = (size_t)SEED_POINTS
                        << (n_failures + (fit->cloud.layout == RING_BY_RING ? 0u : 2u)) % 3;
    const Stretch seed = {(uint32_t)(place - first),
                          (uint32_t)min_size(place - first + size, fit->cloud.n_points)};
    Stretch found = t4_seed(fit, seed);
    if (found.end < found.begin + MIN_POINTS &&
        fit->cloud.layout == BY_NEARNESS) { /* short rings can pass for firings */
        fit->cloud.layout = RING_BY_RING;
        found = t4_seed(fit, seed);
    }
    return (Stretch){found.begin + (uint32_t)first, found.end + (uint32_t)first};
}

int t4_encode_frame(Bits *bits, Encoder *encoder, const Cloud *frame, const Kernel *kernel) {
    Fit *fit = encoder->fit;
    size_t n_written = 0, place = 0;
    /* The seeds lie further apart with each failure, so that hopeless points take little time. */
    for (unsigned n_failures = 0; place + MIN_POINTS <= frame->n_points && !bits->has_failed;) {
        const Stretch found = try_seed(fit, frame, n_written, place, n_failures);
        if (found.end >= found.begin + MIN_POINTS) {
            if (found.begin >= n_written + MARGIN_POINTS) { /* then the seed may have misjudged the layout */
                write_free_points(bits, encoder, frame, n_written, found.begin, kernel);
                place = n_written = found.begin;
                continue;
            }
            const Layout layout = fit->cloud.layout;
            fit->cloud = part_of(frame, n_written, min_size(frame->n_points, n_written + MAX_SECTION_POINTS));
            fit->cloud.layout = layout;
            if (fit_sensor(fit, encoder->shots, found.end - (uint32_t)n_written)) {
                arrange_points(encoder);
                write_section(bits, encoder, kernel);
                place = n_written += encoder->room.section->n_points;
                n_failures = 0;
                continue;
            }
            n_failures += 2;
            place = max_size(place, (place + found.end) / 2);
        }
        place = max_size(place, n_written) + ((size_t)SEED_POINTS / 2 << min_size(n_failures++ / 2, 16));
    }
    write_free_points(bits, encoder, frame, n_written, frame->n_points, kernel);
    t4_align_bits(bits);
    return !bits->has_failed;
}
