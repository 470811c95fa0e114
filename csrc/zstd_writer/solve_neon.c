/* The solver for aarch64. solve_portable.c says what its three functions do. */
#include "solver.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define KERNEL
#define VECTOR_BYTES 16

static inline void look_up(const uint8_t *table, size_t n_entries, const uint8_t *in, size_t count,
                           uint8_t *out) {
    for (size_t i = 0; i < count; i += 16) {
        uint8x16_t indexes = vld1q_u8(in + i), found = vdupq_n_u8(0);
        for (size_t first = 0; first < n_entries; first += 32) {
            const uint8x16x2_t part = {{vld1q_u8(table + first), vld1q_u8(table + first + 16)}};
            found = vqtbx2q_u8(found, part, indexes); /* an index outside the part changes nothing */
            indexes = vsubq_u8(indexes, vdupq_n_u8(32));
        }
        vst1q_u8(out + i, found);
    }
}

/* Turns each 8 bytes of four comparisons into the 8 bits of one byte. */
static inline uint8x8_t to_bits(const uint8x16_t equal[4]) {
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    const uint8x16_t sums =
        vpaddq_u8(vpaddq_u8(equal[0] & bits, equal[1] & bits), vpaddq_u8(equal[2] & bits, equal[3] & bits));
    return vget_low_u8(vpaddq_u8(sums, sums));
}

static inline void compare_8(const uint8_t *bytes, const uint32_t *distances, size_t count, uint8_t *equal) {
    for (size_t i = 0; i < count; i += 8) {
        uint8x16_t v[4];
        for (size_t j = 0, at = i; j < 4; j++, at += 2)
            v[j] = vceqq_u8(vcombine_u8(vld1_u8(bytes + at), vld1_u8(bytes + at + 1)),
                            vcombine_u8(vld1_u8(candidate_of(bytes, distances, at)),
                                        vld1_u8(candidate_of(bytes, distances, at + 1))));
        vst1_u8(equal + i, to_bits(v));
    }
}

static inline void compare_16(const uint8_t *bytes, const uint32_t *distances, size_t count,
                              uint16_t *equal) {
    for (size_t i = 0; i < count; i += 4) {
        uint8x16_t v[4];
        for (size_t j = 0; j < 4; j++)
            v[j] = vceqq_u8(vld1q_u8(bytes + i + j), vld1q_u8(candidate_of(bytes, distances, i + j)));
        vst1_u16(equal + i, vreinterpret_u16_u8(to_bits(v)));
    }
}

#include "candidates.h"
#include "shortest_path.h"

void t4_solve_neon(t4_problem *problem) {
    find_candidates(problem);
    find_shortest_path(problem);
}
#endif
