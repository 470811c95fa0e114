/* The first half of a solver: finding each position's candidates, how far they match and what they cost.
 *
 * The file that includes this defines KERNEL, the attributes for its instruction set, and three functions:
 * look_up(), compare_8() and compare_16(). solve_portable.c says what they do. The loops here are plain C,
 * written so that compilers vectorise them. */
#pragma once

#include "solver.h"

/* Positions are taken in strips, whose arrays stay in the first-level cache. */
enum { STRIP = 512, PREFETCH_AHEAD = 64, PHASE_ROOM = (STRIP + PREFETCH_AHEAD) / 4 };

/* Every fourth position of a strip. Their 32-bit words lie side by side, and so load as one vector. */
typedef struct {
    uint32_t slots[N_CANDIDATES][PHASE_ROOM], entries[PHASE_ROOM];
} phase;

/* Values drift, so the same changes from byte to byte recur at nearby values. Hashing only the changes, and
 * adding the first byte, puts such keys into the same cache line. */
KERNEL static inline uint32_t slot_of(uint32_t table, unsigned n_bits, uint32_t hash, uint32_t first_byte) {
    return PAIR_SLOTS + table + (hash >> (32 - n_bits)) + first_byte;
}

KERNEL static inline void hash_phase(const uint8_t *restrict bytes, uint32_t position, size_t count,
                                     unsigned bits, phase *restrict out) {
    const uint32_t factor = 0x9E3779B1u, other_factor = 0x85EBCA77u;
    for (size_t i = 0; i < count; i++, bytes += 4, position += 4) {
        const uint32_t word = load32(bytes), first = word & 0xFF, changes = load32(bytes + 1) - word;
        const uint32_t later_changes = (load32(bytes + 5) - load32(bytes + 4)) & 0xFFFFFF;
        const uint32_t same_4 = slot_of(1u << bits, bits, (changes & 0xFFFFFF) * factor, first);
        /* Where each point comes twice, even noise has matches: "aabb" was last seen a plane or two ago. A
         * hash table loses many entries over that distance, but one with a slot for each a and b none. */
        const int is_pairs = ((word ^ word >> 8) & 0xFF00FF) == 0;
        out->slots[SAME_3][i] = slot_of(0, bits, (changes & 0xFFFF) * factor, first);
        out->slots[SAME_4][i] = is_pairs ? (changes & 0xFF00) + first : same_4;
        out->slots[SAME_5][i] = slot_of(2u << bits, bits + 1, changes * factor, first);
        out->slots[SAME_8][i] =
            slot_of(4u << bits, bits + 1, changes * factor + later_changes * other_factor, first);
        /* Subtracting an entry with another first byte gives a distance beyond the window. */
        out->entries[i] = position + (first << WINDOW_LOG);
    }
}

typedef uint32_t four_words __attribute__((vector_size(16)));

/* Puts each position into the tables, and notes how far back the one was whose place it takes. */
KERNEL static inline void exchange_entries(uint32_t *restrict last_seen, const phase *restrict phases,
                                           size_t count, uint32_t *restrict distances) {
    for (size_t i = 0; i < count / 4; i++) {
#pragma GCC unroll 4
        for (size_t p = 0; p < 4; p++, distances += N_CANDIDATES) {
            const phase *keys = &phases[p];
            for (size_t k = 0; k < N_CANDIDATES; k++)
                __builtin_prefetch(last_seen + keys->slots[k][i + PREFETCH_AHEAD / 4]);
            uint32_t *a = last_seen + keys->slots[SAME_3][i], *b = last_seen + keys->slots[SAME_4][i];
            uint32_t *c = last_seen + keys->slots[SAME_5][i], *d = last_seen + keys->slots[SAME_8][i];
            const uint32_t entry = keys->entries[i];
            const four_words found =
                entry - (four_words){*a, *b, *c, *d}; /* one store, as stores bound this loop */
            memcpy(distances, &found, sizeof found);
            *a = *b = *c = *d = entry;
        }
    }
}

/* Sets the distances that are beyond the window to 0, and gives the offset code of each. */
KERNEL static inline void find_offset_codes(uint32_t *restrict distances, size_t count,
                                            uint8_t *restrict codes) {
    for (size_t i = 0; i < count; i++) {
        distances[i] &= 0u - (distances[i] >> WINDOW_LOG == 0); /* with ?: GCC would not vectorise this */
        /* A float's exponent is 127 + high_bit(). */
        codes[i] = (uint8_t)((bits_of_float((float)(int32_t)(distances[i] + 3)) >> 23) - 127);
    }
}

KERNEL static inline void search_strip(t4_problem *problem, size_t first, size_t count) {
    const size_t position = problem->start + first;
    const uint8_t *bytes = problem->content + position;
    uint32_t *distances = (uint32_t *)problem->distances + N_CANDIDATES * first;
    phase phases[4] __attribute__((aligned(64)));
    for (size_t p = 0; p < 4; p++)
        hash_phase(bytes + p, (uint32_t)(position + p), (count + PREFETCH_AHEAD) / 4, problem->table_bits,
                   &phases[p]);
    exchange_entries(problem->last_seen, phases, count, distances);

    uint8_t *prices = (uint8_t *)problem->distance_prices + N_CANDIDATES * first;
    find_offset_codes(distances, N_CANDIDATES * count, prices);
    look_up(problem->prices.distances, N_OFFSET_CODES, prices, N_CANDIDATES * count, prices);

    uint8_t literal_prices[STRIP], same_5[STRIP];
    look_up(problem->prices.literals, 256, bytes, count, literal_prices);
    compare_8(bytes, distances + SAME_5, count, same_5);
    compare_16(bytes, distances + SAME_8, count, problem->same_8 + first);
    for (size_t i = 0; i < count; i++)
        problem->literal_and_same_5[first + i] = (uint16_t)(literal_prices[i] | same_5[i] << 8);
}

KERNEL static inline void find_candidates(t4_problem *problem) {
    for (size_t first = 0; first < problem->count; first += STRIP)
        search_strip(problem, first, min_size(STRIP, problem->count - first));
}
