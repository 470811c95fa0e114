/* The solver for x86-64 with AVX-512. solve_portable.c says what its three functions do. */
#include "solver.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL AVX512
#define VECTOR_BYTES 64

KERNEL static inline __m128i load_16(const uint8_t *bytes) { return _mm_loadu_si128((const void *)bytes); }

KERNEL static inline void look_up(const uint8_t *table, size_t n_entries, const uint8_t *in, size_t count,
                                  uint8_t *out) {
    for (size_t i = 0; i < count; i += 64) {
        __m512i indexes = _mm512_loadu_si512(in + i), found = _mm512_setzero_si512();
        for (size_t first = 0; first < n_entries; first += 16) {
            /* A shuffle looks up 16 entries, and gives 0 for an index with the top bit set. */
            found |= _mm512_shuffle_epi8(_mm512_broadcast_i32x4(load_16(table + first)),
                                         _mm512_adds_epu8(indexes, _mm512_set1_epi8(128 - 16)));
            indexes = _mm512_sub_epi8(indexes, _mm512_set1_epi8(16));
        }
        _mm512_storeu_si512(out + i, found);
    }
}

KERNEL static inline void compare_8(const uint8_t *bytes, const uint32_t *distances, size_t count,
                                    uint8_t *equal) {
    const __m512i windows = _mm512_set1_epi64(0x0706050403020100) +
                            _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7) * 0x0101010101010101;
    for (size_t i = 0; i < count; i += 8) {
        __m512i there = _mm512_setzero_si512(); /* a gather instruction would be slower */
        for (size_t j = 0; j < 8; j++)
            there = _mm512_mask_broadcastq_epi64(
                there, (__mmask8)(1 << j),
                _mm_loadl_epi64((const void *)(candidate_of(bytes, distances, i + j))));
        const __m512i here = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(load_16(bytes + i)), windows);
        put_bytes(equal + i, _mm512_cmpeq_epi8_mask(here, there), 8);
    }
}

KERNEL static inline void compare_16(const uint8_t *bytes, const uint32_t *distances, size_t count,
                                     uint16_t *equal) {
    for (size_t i = 0; i < count; i += 8)
        for (size_t j = 0; j < 8; j++)
            equal[i + j] =
                _mm_cmpeq_epi8_mask(load_16(bytes + i + j), load_16(candidate_of(bytes, distances, i + j)));
}

#include "candidates.h"
#include "shortest_path.h"

KERNEL void t4_solve_avx512(t4_problem *problem) {
    find_candidates(problem);
    find_shortest_path(problem);
}
#endif
