#include "sensor.h"

static void code_constants(Bits *bits, Sensor *s) {
    double *const reals[] = {&s->range_unit,  &s->tick,        &s->metre_step,  &s->angle_step,
                             &s->time_step,   &s->reach,       &s->jolt,        &s->jolts_per_time,
                             &s->mounting[0], &s->mounting[1], &s->mounting[2], &s->mounting[3]};
    for (size_t i = 0; i < sizeof reals / sizeof *reals; i++) *reals[i] = t4_code_real(bits, *reals[i]);
    t4_code_vec(bits, &s->lever);
    t4_code_vec(bits, &s->acceleration);
    s->has_nudges = t4_code_bits(bits, s->has_nudges, 1);
    s->time_per_tick = t4_code_bits(bits, s->time_per_tick, 1);
}

/* The same field of each of `count` structures. */
#define FIELD(items, i, offset, type) (*(type *)(void *)((char *)&(items)[i] + (offset)))

/* The first knot's value is stored whole, and each other as its distance from the line through the last two.
 * Times are whole numbers. */
static void code_track(Bits *bits, Sensor *s, size_t offset, double step, uint32_t *list) {
    double first = t4_code_real(bits, FIELD(s->knots, 0, offset, double));
    for (int is_rounding = is_writing(bits); is_rounding >= 0; is_rounding--) {
        if (!is_rounding) t4_code_list(bits, list, s->n_knots);
        double last = 0, slope = 0;
        for (uint32_t i = 0; i < s->n_knots; i++) {
            double *value = &FIELD(s->knots, i, offset, double);
            double span = i ? s->knots[i].time - s->knots[i - 1].time : 1, due = last + nearest(slope * span);
            if (is_rounding) list[i] = (uint32_t)nearest_int((*value - first) / step - due);
            double steps = due + (int32_t)list[i];
            slope = i ? (steps - last) / span : 0;
            last = steps;
            if (!is_rounding) *value = first + steps * step;
        }
    }
}

static void code_knots(Bits *bits, Sensor *s, uint32_t *list) {
    s->n_knots = t4_code_count(bits, s->n_knots, 2, MAX_KNOTS);
    for (uint32_t i = 0; is_writing(bits) && i < s->n_knots; i++)
        list[i] = (uint32_t)nearest_int(s->knots[i].time - (i ? s->knots[i - 1].time : 0));
    t4_code_list(bits, list, s->n_knots);
    for (uint32_t i = 0; i < s->n_knots; i++) {
        s->knots[i].time = (i ? s->knots[i - 1].time : 0) + (int32_t)list[i];
        bits->has_failed |= i && (int32_t)list[i] <= 0;
    }
    for (size_t axis = 0; axis < 3; axis++)
        code_track(bits, s, offsetof(Knot, origin) + axis * sizeof(double), s->metre_step, list);
    for (size_t axis = 0; axis < 3; axis++)
        code_track(bits, s, offsetof(Knot, turn) + axis * sizeof(double), 4 * s->angle_step, list);
}

static void code_laser_field(Bits *bits, Sensor *s, size_t offset, double step, uint32_t *list) {
    for (uint32_t i = 0; is_writing(bits) && i < s->n_lasers; i++)
        list[i] = (uint32_t)nearest_int(FIELD(s->lasers, i, offset, double) / step);
    t4_code_list(bits, list, s->n_lasers);
    for (uint32_t i = 0; i < s->n_lasers; i++) FIELD(s->lasers, i, offset, double) = (int32_t)list[i] * step;
}

static void code_lasers(Bits *bits, Sensor *s, size_t n_points, uint32_t *list) {
    s->n_lasers = t4_code_count(bits, s->n_lasers, 1, MAX_LASERS);
    for (uint32_t i = 0; is_writing(bits) && i < s->n_lasers; i++)
        list[i] = s->lasers[i].n_points - (i ? s->lasers[i - 1].n_points : 0);
    t4_code_list(bits, list, s->n_lasers);
    uint64_t total = 0;
    for (uint32_t i = 0; i < s->n_lasers; i++) {
        total += s->lasers[i].n_points = list[i] + (i ? s->lasers[i - 1].n_points : 0);
        bits->has_failed |= !s->lasers[i].n_points;
    }
    bits->has_failed |= total != n_points;
    code_laser_field(bits, s, offsetof(Laser, elevation), s->angle_step, list);
    code_laser_field(bits, s, offsetof(Laser, azimuth), s->angle_step, list);
    code_laser_field(bits, s, offsetof(Laser, lag), s->time_step, list);
    for (size_t axis = 0; axis < 3; axis++)
        code_laser_field(bits, s, offsetof(Laser, start) + axis * sizeof(double), s->metre_step, list);
}

/* Boyer and Moore's vote, which finds the value that most have, if there is one. */
static uint32_t commonest(const uint32_t *values, size_t n_values) {
    uint32_t leader = 0, lead = 0;
    for (size_t i = 0; i < n_values; i++) {
        if (!lead) leader = values[i];
        lead = values[i] == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

/* A field is stored as it is, or as how much more than usual it grows from firing to firing. */
static void code_firing_field(Bits *bits, Sensor *s, size_t offset, int is_growing, uint32_t *list) {
    uint32_t usual = 0, carry = is_growing ? UINT32_MAX : 0;
    if (is_writing(bits)) {
        for (uint32_t i = 0, last = 0; i < s->n_firings; last = FIELD(s->firings, i++, offset, uint32_t))
            list[i] = FIELD(s->firings, i, offset, uint32_t) - (last & carry);
        usual = commonest(list, s->n_firings);
        for (uint32_t i = 0; i < s->n_firings; i++) list[i] -= usual;
    }
    usual = unfold(t4_code_golomb(bits, fold(usual), 0));
    t4_code_list(bits, list, s->n_firings);
    for (uint32_t i = 0, last = 0; i < s->n_firings; i++)
        FIELD(s->firings, i, offset, uint32_t) = last = (last & carry) + usual + list[i];
}

static void add_ticks_to_times(Sensor *s, uint32_t factor) {
    for (Firing *firing = s->firings; factor && firing < s->firings + s->n_firings; firing++)
        firing->time = (int32_t)((uint32_t)firing->time + factor * (uint32_t)firing->ticks);
}

void t4_code_sensor(Bits *bits, Sensor *s, size_t n_points, uint32_t *list) {
    code_constants(bits, s);
    code_knots(bits, s, list);
    code_lasers(bits, s, n_points, list);
    s->n_firings = t4_code_count(bits, s->n_firings, 1,
                                 (uint32_t)min_size(MAX_FIRINGS, MAX_FIRINGS_PER_POINT * n_points));
    if (is_writing(bits)) add_ticks_to_times(s, 0 - s->time_per_tick);
    code_firing_field(bits, s, offsetof(Firing, time), 1, list);
    code_firing_field(bits, s, offsetof(Firing, ticks), 1, list);
    add_ticks_to_times(s, s->time_per_tick);
    code_firing_field(bits, s, offsetof(Firing, jolts), 1, list);
    code_firing_field(bits, s, offsetof(Firing, style), 0, list);
    code_firing_field(bits, s, offsetof(Firing, fine_time), 0, list);
    code_firing_field(bits, s, offsetof(Firing, fine_azimuth), 1, list);
}
