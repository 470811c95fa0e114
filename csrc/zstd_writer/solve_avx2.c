/* The solver for x86-64 with AVX2. solve_portable.c says what its three functions do. */
#include "solver.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL AVX2
#define VECTOR_BYTES 32

KERNEL static inline __m128i load_16(const uint8_t *bytes) { return _mm_loadu_si128((const void *)bytes); }

KERNEL static inline void look_up(const uint8_t *table, size_t n_entries, const uint8_t *in, size_t count,
                                  uint8_t *out) {
    for (size_t i = 0; i < count; i += 32) {
        __m256i indexes = _mm256_loadu_si256((const void *)(in + i)), found = _mm256_setzero_si256();
        for (size_t first = 0; first < n_entries; first += 16) {
            /* A shuffle looks up 16 entries, and gives 0 for an index with the top bit set. */
            found |= _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_16(table + first)),
                                         _mm256_adds_epu8(indexes, _mm256_set1_epi8(128 - 16)));
            indexes = _mm256_sub_epi8(indexes, _mm256_set1_epi8(16));
        }
        _mm256_storeu_si256((void *)(out + i), found);
    }
}

KERNEL static inline void compare_8(const uint8_t *bytes, const uint32_t *distances, size_t count,
                                    uint8_t *equal) {
    const __m256i windows =
        _mm256_set1_epi64x(0x0706050403020100) + _mm256_setr_epi64x(0, 1, 2, 3) * 0x0101010101010101;
    for (size_t i = 0; i < count; i += 4) {
        __m256i v[4]; /* a gather instruction would be slower */
        for (size_t j = 0; j < 4; j++)
            v[j] = _mm256_set1_epi64x((long long)load64(candidate_of(bytes, distances, i + j)));
        const __m256i there = _mm256_blend_epi32(_mm256_blend_epi32(v[0], v[1], 0x0C),
                                                 _mm256_blend_epi32(v[2], v[3], 0xC0), 0xF0);
        const __m256i here = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_16(bytes + i)), windows);
        put_bytes(equal + i, (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(here, there)), 4);
    }
}

KERNEL static inline void compare_16(const uint8_t *bytes, const uint32_t *distances, size_t count,
                                     uint16_t *equal) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        equal[i] = (uint16_t)_mm_movemask_epi8(
            _mm_cmpeq_epi8(load_16(bytes + i), load_16(candidate_of(bytes, distances, i))));
}

#include "candidates.h"
#include "shortest_path.h"

KERNEL void t4_solve_avx2(t4_problem *problem) {
    find_candidates(problem);
    find_shortest_path(problem);
}
#endif
