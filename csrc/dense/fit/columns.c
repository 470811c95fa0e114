#include "columns.h"

#include <stdlib.h>

#include "fit_state.h"

#define MAX_FLOOR_EXPONENT 150 /* which leaves whole numbers only */
#define HASH_BITS 13

INLINE uint32_t cell_bits(const Section *section, size_t point, size_t column) {
    return load32(cell_of(section, point, column));
}

/* The exponent of the highest floor that allows a value. */
INLINE uint32_t highest_floor(uint32_t bits) {
    uint32_t exponent = (bits >> 23 & 255) + (uint32_t)__builtin_ctz(bits | 1 << 23);
    return bits << 1 ? (uint32_t)min_size(bits << 1 >> 24 ? exponent : 1, MAX_FLOOR_EXPONENT)
                     : MAX_FLOOR_EXPONENT;
}

/* The highest floor that leaves out at most `n_spared` values. */
static uint32_t floor_of(const Section *section, size_t column, size_t n_spared) {
    uint32_t counts[4][MAX_FLOOR_EXPONENT + 1] = {{0}}, exponent = 1;
    for (size_t point = 0; point < section->n_points; point++)
        counts[point % 4][highest_floor(cell_bits(section, point, column))]++;
    for (size_t n_finer = 0; exponent < MAX_FLOOR_EXPONENT; exponent++)
        if ((n_finer += counts[0][exponent] + counts[1][exponent] + counts[2][exponent] +
                        counts[3][exponent]) > n_spared)
            break;
    return exponent << 23;
}

void t4_choose_floors(Section *section, Patches *patches) {
    patches->n_cells = 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t floor = section->floors[axis] = floor_of(section, axis, section->n_points / 4000);
        for (uint32_t point = 0; point < section->n_points; point++) {
            uint32_t bits = cell_bits(section, point, axis);
            if (RARELY(bits << 1 < floor << 1) && highest_floor(bits) < floor >> 23)
                patches->cells[patches->n_cells++] = 3 * point + axis;
        }
    }
}

static int compare_values(const void *a, const void *b) {
    int32_t first = (int32_t)ordered(*(const uint32_t *)a), second = (int32_t)ordered(*(const uint32_t *)b);
    return (first > second) - (first < second);
}

/* Open addressing. An entry is 0, or one more than a place in the palette. */
typedef struct {
    uint16_t entries[1 << HASH_BITS];
    size_t n_probes;
} Finder;

INLINE uint16_t *entry_for(Finder *finder, const Column *column, uint32_t value) {
    size_t slot = hash(value, HASH_BITS);
    for (; finder->entries[slot] && column->palette[finder->entries[slot] - 1] != value; finder->n_probes++)
        slot = (slot + 1) % (1 << HASH_BITS);
    return &finder->entries[slot];
}

static double smallest_step(const Column *column) {
    double step = FLT_MAX;
    for (uint32_t i = 1; i < column->n_palette; i++) {
        double gap = (double)float_of(column->palette[i]) - float_of(column->palette[i - 1]);
        if (gap > 0 && gap < step * 0.99) step = gap;
    }
    /* The whole span gives it more exactly. */
    double span = (double)float_of(column->palette[column->n_palette - 1]) - float_of(column->palette[0]);
    return span >= step && span < 4096 * step ? span / nearest(span / step) : step;
}

/* Whole numbers with hardly any gaps gain nothing from a palette, and are quicker to read without one. */
static int is_plain_count(const Column *column) {
    for (uint32_t i = 0; i < column->n_palette; i++)
        if (highest_floor(column->palette[i]) < MAX_FLOOR_EXPONENT) return 0;
    const double span =
        (double)float_of(column->palette[column->n_palette - 1]) - float_of(column->palette[0]);
    return span < 1.2 * column->n_palette;
}

/* Tells whether the column has few distinct values. If it then gets a palette, the rows get places in that.
 */
static int try_palette(Section *section, size_t index) {
    Column *column = &section->column;
    const size_t most = min_size(MAX_PALETTE, 256 + section->n_points / 16);
    Finder finder = {{0}, 0};
    column->n_palette = 0;
    for (size_t point = 0; point < section->n_points; point++) {
        uint32_t value = cell_bits(section, point, index);
        uint16_t *entry = entry_for(&finder, column, value);
        if (*entry && finder.n_probes < 8 * section->n_points) continue;
        if (*entry || column->n_palette == most) {
            column->n_palette = 0;
            return 0;
        }
        column->palette[column->n_palette++] = value;
        *entry = (uint16_t)column->n_palette;
    }
    qsort(column->palette, column->n_palette, sizeof *column->palette, compare_values);
    if (is_plain_count(column)) {
        column->n_palette = 0;
        return 1;
    }
    memset(&finder, 0, sizeof finder);
    for (uint32_t i = 0; i < column->n_palette; i++)
        *entry_for(&finder, column, column->palette[i]) = (uint16_t)(i + 1);
    for (size_t point = 0; point < section->n_points; point++)
        put_bytes(cell_of(section, point, index),
                  *entry_for(&finder, column, cell_bits(section, point, index)) - 1u, 4);
    column->palette_step = smallest_step(column);
    return 1;
}

static int follows_lasers(Section *section, size_t index) {
    for (size_t laser = 0, point = 0; laser < section->sensor.n_lasers; laser++) {
        const uint32_t value = section->column.of_laser[laser] = cell_bits(section, point, index);
        for (size_t end = point + section->sensor.lasers[laser].n_points; point < end; point++)
            if (cell_bits(section, point, index) != value) return 0;
    }
    return 1;
}

/* A time column is mostly the time of the firing plus a lag for the laser. Each laser's is found from the
 * firings that earlier lasers have shown. Returns whether that predicts most points to within rounding. */
static int follows_firings(Section *section, size_t index) {
    Column *column = &section->column;
    const Sensor *sensor = &section->sensor;
    uint32_t *is_known = memset(section->list, 0, sensor->n_firings * sizeof *section->list);
    size_t n_close = 0;
    for (size_t laser = 0, begin = 0, end; laser < sensor->n_lasers; laser++, begin = end) {
        end = begin + sensor->lasers[laser].n_points;
        int32_t lag = 0, lead = 0;
        for (size_t point = begin, n_votes = 0; point < end && n_votes < 32; point++) {
            const uint32_t firing = section->shots[point].firing;
            if (is_known[firing])
                vote(&lag, &lead,
                     (int32_t)((uint32_t)nearest_int(float_of(cell_bits(section, point, index))) -
                               column->of_firing[firing])),
                    n_votes++;
        }
        column->of_laser[laser] = (uint32_t)lag;
        for (size_t point = begin; point < end; point++) {
            const uint32_t firing = section->shots[point].firing,
                           own = (uint32_t)nearest_int(float_of(cell_bits(section, point, index))) -
                                 (uint32_t)lag;
            const int32_t miss = (int32_t)(own - column->of_firing[firing]);
            if (!is_known[firing]) column->of_firing[firing] = own, is_known[firing] = 1;
            else if (miss >= -64 && miss <= 64)
                n_close++,
                    column->of_firing[firing] += (uint32_t)nearest_int((double)miss / ++is_known[firing]);
        }
    }
    for (uint32_t i = 0; i < sensor->n_firings; i++)
        if (!is_known[i])
            column->of_firing[i] = i < 2 ? 0 : 2 * column->of_firing[i - 1] - column->of_firing[i - 2];
    return 2 * n_close > section->n_points;
}

/* Tells whether a value is closer to the line through the two before it than to the one before it. */
static int follows_slope(const Section *section, size_t index) {
    double gain = 0;
    for (size_t i = 0; i < 256; i++) {
        size_t point = sample_place(i, 256, section->n_points);
        double values[3];
        for (int j = 0; j < 3;
             j++, point -= min_size(point, section->is_free ? section->shots[point].firing : 1))
            values[j] = (int32_t)ordered(cell_bits(section, point, index));
        gain += rough_log2(magnitude(values[0] - values[1]) + 1) -
                rough_log2(magnitude(values[0] - 2 * values[1] + values[2]) + 1);
    }
    return gain > 0;
}

void t4_choose_column(Section *section, size_t index) {
    Column *column = &section->column;
    if (follows_lasers(section, index)) {
        const uint32_t n_lasers = section->sensor.n_lasers;
        memcpy(column->palette, column->of_laser, n_lasers * sizeof *column->palette);
        qsort(column->palette, n_lasers, sizeof *column->palette, compare_values);
        column->n_palette = 1;
        for (uint32_t i = 1; i < n_lasers; i++)
            if (column->palette[i] != column->palette[column->n_palette - 1])
                column->palette[column->n_palette++] = column->palette[i];
        for (uint32_t *value = column->of_laser; value < column->of_laser + n_lasers; value++)
            *value = (uint32_t)((const uint32_t *)bsearch(value, column->palette, column->n_palette,
                                                          sizeof *value, compare_values) -
                                column->palette);
        column->palette_step = smallest_step(column);
        column->method = OF_LASER;
        return;
    }
    const int has_few_values = try_palette(section, index);
    column->method = follows_slope(section, index) ? OF_SLOPE : OF_LAST;
    if (column->n_palette) return;
    column->floor = floor_of(section, index, 0);
    if (!has_few_values && !section->is_free && column->floor == MAX_FLOOR_EXPONENT << 23 &&
        follows_firings(section, index))
        column->method = OF_FIRING;
}
