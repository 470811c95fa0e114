/* The solver in plain C. Its three functions define what those for each instruction set do.
 * Their `count` is a multiple of 32, and look_up() may read and write up to the next multiple of 64. */
#include "solver.h"

#define KERNEL
#define VECTOR_BYTES 16

/* Each byte of `in` is below `n_entries`, which is a multiple of 32. `out` may be `in`. */
static inline void look_up(const uint8_t *table, size_t n_entries, const uint8_t *in, size_t count,
                           uint8_t *out) {
    (void)n_entries;
    for (size_t i = 0; i < count; i++) out[i] = table[in[i]];
}

/* For each position, a bit for each of its next 8 bytes that equals its candidate's. */
static inline void compare_8(const uint8_t *bytes, const uint32_t *distances, size_t count, uint8_t *equal) {
    for (size_t i = 0; i < count; i++)
        equal[i] = (uint8_t)~differing_bytes(bytes + i, candidate_of(bytes, distances, i));
}

/* The same for 16 bytes. */
static inline void compare_16(const uint8_t *bytes, const uint32_t *distances, size_t count,
                              uint16_t *equal) {
    for (size_t i = 0; i < count; i++) {
        const uint8_t *here = bytes + i, *there = candidate_of(bytes, distances, i);
        equal[i] = (uint16_t) ~(differing_bytes(here, there) | differing_bytes(here + 8, there + 8) << 8);
    }
}

#include "candidates.h"
#include "shortest_path.h"

void t4_solve_portable(t4_problem *problem) {
    find_candidates(problem);
    find_shortest_path(problem);
}
