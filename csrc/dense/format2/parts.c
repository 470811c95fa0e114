#include "parts.h"

/* A floor is stored as its exponent. */
static uint32_t code_floor(Bits *bits, uint32_t floor) {
    uint32_t exponent = t4_code_bits(bits, floor >> 23, 8);
    bits->has_failed |= exponent < 1 || exponent > 200;
    return exponent << 23;
}

static void code_runs(Bits *bits, Runs *runs, size_t n_points) {
    runs->order = t4_code_count(bits, runs->order, 0, N_ORDERS - 1);
    if (runs->order == BY_LASER) return;
    runs->n_runs = t4_code_count(bits, runs->n_runs, 1, (uint32_t)n_points);
    t4_code_list(bits, runs->spans, runs->n_runs);
    t4_code_list(bits, runs->jumps, runs->n_runs);
    uint64_t total = 0;
    for (uint32_t i = 0, last = 0; i < runs->n_runs; i++) {
        const uint32_t first = last + runs->jumps[i];
        last = first + runs->spans[i];
        bits->has_failed |= first >= n_points || last >= n_points;
        total += (first < last ? last - first : first - last) + (uint64_t)1;
    }
    bits->has_failed |= total != n_points;
}

void t4_code_head(Bits *bits, Section *section, Runs *runs, size_t n_missing) {
    const uint32_t n_points = t4_code_count(bits, (uint32_t)section->n_points, 1,
                                            (uint32_t)min_size(n_missing, MAX_SECTION_POINTS));
    set_size(section, n_points, t4_code_bits(bits, (uint32_t)section->n_lanes - 1, 6) + 1);
    bits->has_failed |= section->n_rounds > MAX_ROUNDS;
    for (int axis = 0; axis < 3; axis++) section->floors[axis] = code_floor(bits, section->floors[axis]);
    if ((section->is_free = t4_code_bits(bits, section->is_free, 1))) {
        t4_code_vec(bits, &section->centre);
        section->agility = t4_code_real(bits, section->agility);
        section->sensor.n_lasers = 1;
        section->sensor.lasers[0].n_points = (uint32_t)section->n_points;
        runs->order = BY_LASER;
    } else {
        t4_code_sensor(bits, &section->sensor, section->n_points, section->list);
        t4_code_vec(bits, &section->noise);
        const Vec noise = section->noise;
        bits->has_failed |= !(noise.x > 0 && noise.y > 0 && noise.z > 0 && noise.x + noise.y + noise.z < 4);
        code_runs(bits, runs, section->n_points);
    }
}

static void code_patches(Bits *bits, Section *section, Patches *patches) {
    patches->n_cells = t4_code_count(bits, patches->n_cells, 0, MAX_FIRINGS);
    for (uint32_t i = 0; i < patches->n_cells; i++) {
        uint32_t cell = t4_code_bits(bits, patches->cells[i], 21);
        bits->has_failed |= cell >= 3 * section->n_points;
        if (bits->has_failed) return;
        uint8_t *place = cell_of(section, cell / 3, cell % 3);
        uint32_t value = t4_code_bits(bits, load32(place), 32);
        if (!is_writing(bits)) put_bytes(place, value, 4);
    }
}

void t4_code_coordinates(Bits *bits, Section *section, Patches *patches, const Kernel *kernel) {
    if (bits->has_failed) return;
    if (!section->is_free) t4_lay_beams(&section->beams, &section->sensor);
    kernel->code_points(bits, section);
    code_patches(bits, section, patches);
}

/* Each value is about a whole number of equal steps above the one before, as k / 255 is. */
static void code_palette(Bits *bits, Column *column, uint32_t *list) {
    uint32_t *palette = column->palette, *n_steps = list, *misses = list + MAX_PALETTE;
    double step = t4_code_real(bits, column->palette_step);
    for (int is_measuring = is_writing(bits); is_measuring >= 0; is_measuring--) {
        if (!is_measuring) t4_code_list(bits, n_steps, column->n_palette);
        if (!is_measuring) t4_code_list(bits, misses, column->n_palette);
        double last = 0;
        for (uint32_t i = 0; i < column->n_palette; last = float_of(palette[i++])) {
            if (is_measuring) n_steps[i] = (uint32_t)nearest_int((float_of(palette[i]) - last) / step) - 1;
            uint32_t due =
                ordered(bits_of_float((float)within(last + (int32_t)(n_steps[i] + 1) * step, 0x1p100)));
            if (is_measuring) misses[i] = ordered(palette[i]) - due;
            palette[i] = ordered(due + misses[i]);
        }
    }
}

static void code_differences(Bits *bits, uint32_t *values, uint32_t n_values, int n_times) {
    for (int time = 0; is_writing(bits) && time < n_times; time++)
        for (uint32_t i = n_values; --i;) values[i] -= values[i - 1];
    t4_code_list(bits, values, n_values);
    for (int time = 0; time < n_times; time++)
        for (uint32_t i = 1; i < n_values; i++) values[i] += values[i - 1];
}

static void fill_by_laser(const Section *section, size_t index) {
    const Column *column = &section->column;
    uint8_t *cell = cell_of(section, 0, 0);
    const size_t row_bytes = 4 * section->n_columns;
    for (uint32_t laser = 0; laser < section->sensor.n_lasers; laser++) {
        uint32_t value = column->palette[min_size(column->of_laser[laser], column->n_palette - 1)];
        for (uint32_t n_left = section->sensor.lasers[laser].n_points; n_left--; cell += row_bytes)
            put_bytes(cell + 4 * index, value, 4);
    }
}

void t4_code_column(Bits *bits, Section *section, size_t index, const Kernel *kernel) {
    Column *column = &section->column;
    column->method = t4_code_count(bits, column->method, 0, section->is_free ? OF_SLOPE : OF_FIRING);
    column->n_palette = t4_code_count(bits, column->n_palette, column->method == OF_LASER, MAX_PALETTE);
    if (column->n_palette) code_palette(bits, column, section->list);
    column->floor = column->n_palette ? 1u << 23 : code_floor(bits, column->floor);
    if (column->method == OF_LASER || column->method == OF_FIRING)
        code_differences(bits, column->of_laser, section->sensor.n_lasers, 1);
    if (column->method == OF_FIRING) code_differences(bits, column->of_firing, section->sensor.n_firings, 2);
    if (bits->has_failed) return;
    if (column->method != OF_LASER) kernel->code_column(bits, section, index);
    else if (!is_writing(bits)) fill_by_laser(section, index);
}

/* A counting sort, which keeps lasers in their order. A point is an echo if it shares its firing with the
 * point before it in its laser. */
void t4_sort_points(const Section *section, Order order, uint32_t *counts, uint32_t *sorted) {
    const uint32_t n_keys = 2 * section->sensor.n_firings, n_rounds = (uint32_t)section->n_rounds;
    memset(counts, 0, (n_keys + 1) * sizeof *counts);
    for (int is_placing = 0; is_placing < 2; is_placing++) {
        uint32_t point = 0, lane = 0, round = 0;
        for (uint32_t laser = 0; laser < section->sensor.n_lasers; laser++) {
            for (uint32_t end = point + section->sensor.lasers[laser].n_points, last = UINT32_MAX;
                 point < end; point++) {
                uint32_t firing = section->links[round * N_LANES + lane],
                         key = 2 * firing + (order == BY_ECHO && firing == last);
                if (is_placing) sorted[counts[key]++] = point;
                else counts[key + 1]++;
                last = firing;
                if (++round == n_rounds) round = 0, lane++;
            }
        }
        for (uint32_t key = 0; !is_placing && key < n_keys; key++) counts[key + 1] += counts[key];
    }
}
