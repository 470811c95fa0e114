/* The shortest path through a segment, for x86-64 with AVX2. */
#include "segment.h"

#ifdef __x86_64__
#include <immintrin.h>

AVX2 static inline __m256i load_twice(const void *from) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}

/* The eight bytes at candidate `k` of four positions. A gather instruction would be slower. */
AVX2 static inline __m256i candidate_bytes(const t4_segment *segment, size_t i, size_t k) {
    __m256i v[4];
    for (size_t j = 0; j < 4; j++)
        v[j] = _mm256_set1_epi64x((long long)load64(segment->content + segment->candidates[i + j][k]));
    return _mm256_blend_epi32(_mm256_blend_epi32(v[0], v[1], 0x0C), _mm256_blend_epi32(v[2], v[3], 0xC0),
                              0xF0);
}

/* For four positions and each length from 1 to 8, the price of the cheapest distance that matches. */
AVX2 static inline __m256i price_by_length(const t4_segment *segment, size_t i) {
    const size_t position = segment->start + i;
    const __m256i windows = _mm256_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6, 7, 8, /* */
                                             2, 3, 4, 5, 6, 7, 8, 9, 3, 4, 5, 6, 7, 8, 9, 10);
    const __m256i here = _mm256_shuffle_epi8(load_twice(segment->content + position), windows);

    /* A float's exponent is 127 + high_bit. A shuffle looks up 16 prices, or none for a negative index. */
    const __m256i positions =
        _mm256_add_epi32(_mm256_set1_epi32((int)position), _mm256_setr_epi32(3, 3, 4, 4, 5, 5, 6, 6));
    const __m256 offsets = _mm256_cvtepi32_ps(
        _mm256_sub_epi32(positions, _mm256_loadu_si256((const void *)segment->candidates[i])));
    const __m256i codes =
        _mm256_sub_epi32(_mm256_srli_epi32(_mm256_castps_si256(offsets), 23), _mm256_set1_epi32(127));
    const uint8_t *table = segment->prices.distances;
    const __m256i prices =
        _mm256_shuffle_epi8(load_twice(table), _mm256_add_epi8(codes, _mm256_set1_epi8(128 - 16))) |
        _mm256_shuffle_epi8(load_twice(table + 16), _mm256_sub_epi8(codes, _mm256_set1_epi8(16)));

    __m256i cheapest = _mm256_set1_epi8((char)NO_PRICE);
    for (size_t k = 0; k < 2; k++) {
        const long long spread = 0x0404040404040404 * (long long)k, next = 0x0808080808080808;
        const __m256i price =
            _mm256_shuffle_epi8(prices, _mm256_setr_epi64x(spread, spread + next, spread, spread + next));
        /* Adding one clears the equal bytes up to the first that differs. */
        const __m256i equal = _mm256_cmpeq_epi8(here, candidate_bytes(segment, i, k));
        const __m256i matched = _mm256_andnot_si256(_mm256_add_epi64(equal, _mm256_set1_epi64x(1)), equal);
        cheapest = _mm256_min_epu8(cheapest, price | _mm256_cmpeq_epi8(matched, _mm256_setzero_si256()));
    }
    return cheapest;
}

/* What four positions' edges cost for their distances. */
typedef struct {
    __m256i even, odd;
    int any_long; /* some candidate matches SHORT_MATCH bytes */
} quotes;

AVX2 static inline quotes quote(const t4_segment *segment, size_t i) {
    const __m256i by_edge =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(7, 6, 5, 4, 3, 2, -1, -1, 15, 14, 13, 12, 11, 10, -1, -1));
    const __m256i prices = _mm256_shuffle_epi8(price_by_length(segment, i), by_edge);
    const __m256i missing = _mm256_cmpeq_epi8(prices, _mm256_set1_epi8((char)NO_PRICE));
    return (quotes){_mm256_unpacklo_epi8(prices, missing), _mm256_unpackhi_epi8(prices, missing),
                    ~_mm256_movemask_epi8(missing) & 0x01010101};
}

AVX2 void t4_solve_avx2(t4_segment *segment) {
    const uint8_t *bytes = segment->content + segment->start;
    t4_long_match long_match = {0, 0, 0};
    uint16_t last_costs[N_EDGES];
    get_last_costs(segment, last_costs);
    __m128i ahead = _mm_loadu_si128((const void *)last_costs); /* the cost from where each edge leads */

    /* Quoting one round early lets the candidates' cache misses pass while the costs are summed. */
    quotes next = quote(segment, segment->count - 4);
    for (size_t i = segment->count; i > 0;) {
        i -= 4;
        const quotes these = next;
        next = quote(segment, i > 0 ? i - 4 : 0);
        const __m128i distance_prices[4] = {
            _mm256_castsi256_si128(these.even), _mm256_castsi256_si128(these.odd),
            _mm256_extracti128_si256(these.even, 1), _mm256_extracti128_si256(these.odd, 1)};
        const int may_be_long = these.any_long || long_match.distance;
#pragma GCC unroll 4
        for (size_t step = 1; step <= 4; step++) {
            const size_t j = 4 - step;
            const __m128i edge_prices = _mm_loadu_si128((const void *)segment->prices.edges[bytes[i + j]]);
            __m128i costs = _mm_adds_epu16(_mm_adds_epu16(distance_prices[j], edge_prices), ahead);
            if (may_be_long)
                costs =
                    _mm_insert_epi16(costs, (short)long_edge_cost(segment, &long_match, i + j), LONG_EDGE);
            const __m128i best = _mm_minpos_epu16(costs); /* the least cost and its edge: a t4_step */
            memcpy(&segment->steps[i + j], &best, sizeof(t4_step));
            ahead = _mm_alignr_epi8(best, ahead, 2);
        }
    }
}
#endif
