/* What all streams share: the points of a round, the lasers that they belong to, and contexts that follow a
 * size. */
#pragma once

#include "stream.h"

/* The point that each lane has in this round. */
typedef struct {
    Lanes points, is_live; /* a lane that has run out stays on the section's last point */
    size_t number, n_live;
} Round;

INLINE Words lane_numbers(int g) {
    static const uint32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_words(numbers) + (uint32_t)g * WIDTH;
}

INLINE void start_round(Round *round, const Section *section, size_t number) {
    const uint32_t n_rounds = (uint32_t)section->n_rounds, n_points = (uint32_t)section->n_points;
    EACH_GROUP(g) {
        Ints point = (Ints)(lane_numbers(g) * n_rounds + (uint32_t)number);
        round->is_live.i[g] = point < (int32_t)n_points;
        round->points.i[g] = lower(point, ints((int32_t)n_points - 1));
    }
    round->number = number;
    round->n_live = (n_points - (uint32_t)number + n_rounds - 1) / n_rounds;
}

/* Where these lanes are in an array that goes round by round. */
INLINE size_t round_place(const Round *round, int g) { return round->number * N_LANES + (size_t)g * WIDTH; }

INLINE Words cells(const Section *section, const Round *round, int g, size_t column) {
    return gather(section->rows + 4 * column, round->points.w[g] * (uint32_t)section->n_columns);
}

#define SHOTS(section, round, g, field)                                                                      \
    gather(&(section)->shots->field, (round)->points.w[g] * (uint32_t)(sizeof(Shot) / 4))

INLINE void store_cells(const Section *section, const Round *round, size_t first_column, const Lanes *values,
                        size_t n_columns) {
    uint8_t *const cells = cell_of(section, round->number, first_column);
    const size_t lane_bytes = 4 * section->n_columns * section->n_rounds, n_live = round->n_live;
    for (size_t lane = 0; lane < n_live; lane++) {
        __builtin_prefetch((const void *)((uintptr_t)cells + lane * lane_bytes + 64), 1);
        for (size_t i = 0; i < n_columns; i++)
            memcpy(cells + lane * lane_bytes + 4 * i, &values[i].word[lane], 4);
    }
}

/* The laser that each lane has come to, and where its points end. They start before the first. */
typedef struct {
    Lanes numbers, ends;
} Lasers;

INLINE void start_lasers(Lasers *lasers) {
    EACH_GROUP(g) lasers->numbers.i[g] = ints(-1), lasers->ends.w[g] = words(0);
}

/* Returns the set of lanes that have come to another laser. */
INLINE uint64_t follow_lasers(Lasers *lasers, const Section *section, const Round *round) {
    Ints is_past = {0};
    uint64_t changed = 0;
    EACH_GROUP(g) is_past |= round->points.i[g] >= lasers->ends.i[g];
    for (int lane = N_LANES * any(is_past); lane--;) {
        for (; round->points.word[lane] >= lasers->ends.word[lane]; changed |= (uint64_t)1 << lane)
            lasers->ends.word[lane] += section->sensor.lasers[++lasers->numbers.word[lane]].n_points;
    }
    return changed;
}

/* A level is a size in half octaves. Past the last two contexts, each further octave is one more plain bit.
 */
INLINE Words context_of_level(Ints level, int32_t n_levels, Words *shift) {
    level = clamped(level, n_levels + 50);
    *shift = (Words)(higher(level - (n_levels - 2), ints(0)) >> 1);
    return (Words)level - 2 * *shift;
}

/* A roughness is a running mean of 256 times the log2 of one more than the size of the misses, roughly. */
INLINE Ints rougher(Ints roughness, Words miss) {
    Ints gap = ((Ints)(size_of(to_floats((Ints)miss)) + 1) >> 15) - 127 * 256 - roughness;
    return roughness + ((gap + 4 * gap) >> 4);
}
