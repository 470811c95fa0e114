/* A solver finds the cheapest way to write a chunk as literals and matches. It is compiled once for each
 * instruction set, from candidates.h and shortest_path.h. All solvers give the same result. */
#pragma once

#include "prices.h"

enum { MAX_CHUNK_BYTES = 8192 };

/* A position has four candidates for a match: the nearest earlier ones with the same 3, 4, 5 and 8 bytes. */
enum { SAME_3, SAME_4, SAME_5, SAME_8, N_CANDIDATES };

/* The hash tables lie in one array. First comes that of pairs, then two of 2^table_bits slots for SAME_3 and
 * SAME_4, then two of twice that for SAME_5 and SAME_8. A slot is a hash plus a byte, so it can spill over.
 */
enum { PAIR_SLOTS = 1 << 16, SPILL_SLOTS = 256, MIN_TABLE_BITS = 12, MAX_TABLE_BITS = 17 };
#define N_SLOTS(table_bits) (PAIR_SLOTS + (6u << (table_bits)) + SPILL_SLOTS)

/* A chunk is cut into this many lanes of equal length, which are solved side by side. */
enum { N_LANES = 32 };

/* A step is the next sequence on the cheapest way from a position: a number of literals, and then a match
 * with one of the candidates. A length of 0 means that no match follows those literals. */
enum { STEP_LENGTH_MASK = 63, STEP_CANDIDATE_SHIFT = 6, STEP_LITERALS_SHIFT = 8 };

/* Arrays are filled in whole vectors, which can reach this far past the last position. */
enum { CHUNK_ROOM = MAX_CHUNK_BYTES + 64 };

typedef struct {
    /* The results. A distance of 0 means no candidate. SAME_3 and SAME_4 are rarely false, so check them. */
    uint32_t distances[CHUNK_ROOM][N_CANDIDATES];
    uint16_t steps[CHUNK_ROOM];

    /* What the search tells the shortest path about each position, in 16-bit words as the lanes have them. */
    uint16_t distance_prices[2 * CHUNK_ROOM]; /* a byte for each candidate */
    uint16_t literal_and_same_5[CHUNK_ROOM];  /* its price; and a bit for each of 8 bytes that match */
    uint16_t same_8[CHUNK_ROOM];              /* a bit for each of 16 bytes that match */
    uint16_t spare[2][2 * CHUNK_ROOM];        /* for transposing */

    uint32_t last_seen[N_SLOTS(MAX_TABLE_BITS)]; /* all zeros at the start of a frame */
    unsigned table_bits;
    const uint8_t *content;
    size_t start, count; /* the count is a multiple of N_LANES, and not 0 */
    t4_prices prices;
} t4_problem;

/* The candidate of position `i`. `distances` points at one of the four distances of position 0. */
static inline const uint8_t *candidate_of(const uint8_t *bytes, const uint32_t *distances, size_t i) {
    return bytes + i - distances[N_CANDIDATES * i];
}

/* Fills in `distances` and `steps`, and enters the chunk's positions into `last_seen`. */
typedef void t4_solver(t4_problem *problem);
t4_solver t4_solve_portable, t4_solve_avx2, t4_solve_avx512, t4_solve_neon;
