/* Sixteen lanes at a time. All of this file is compiled for AVX-512, and runs only where that was found. */
#include "section.h"

#ifdef __x86_64__
#include <immintrin.h>

/* AVX-512 can fuse a product and a sum, which geometry.h has forbidden. */
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2,popcnt"))),  \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2,popcnt")
#endif

#define WIDTH 16
#include "lanes.h"

INLINE __mmask16 set_of(Ints condition) { return _mm512_movepi32_mask((__m512i)condition); }

INLINE Words pick(Ints condition, Words if_so, Words if_not) {
    return ((Words)condition & if_so) | (~(Words)condition & if_not);
}
INLINE int any(Ints condition) { return set_of(condition) != 0; }
INLINE Ints lower(Ints a, Ints b) { return (Ints)_mm512_min_epi32((__m512i)a, (__m512i)b); }
INLINE Ints higher(Ints a, Ints b) { return (Ints)_mm512_max_epi32((__m512i)a, (__m512i)b); }
INLINE Words lesser(Words a, Words b) { return (Words)_mm512_min_epu32((__m512i)a, (__m512i)b); }
INLINE Words greater(Words a, Words b) { return (Words)_mm512_max_epu32((__m512i)a, (__m512i)b); }
INLINE Floats no_more(Floats value, Floats limit) { return _mm512_min_ps(value, limit); }
INLINE Floats no_less(Floats value, Floats limit) { return _mm512_max_ps(value, limit); }
INLINE Floats root(Floats value) { return _mm512_sqrt_ps(value); }

/* Without optimisation, GCC's own macro for this converts its mask with a warning. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
INLINE Words gather(const void *table, Words places) {
    return (Words)_mm512_i32gather_epi32((__m512i)places, table, 4);
}
#pragma GCC diagnostic pop

INLINE Words pull_words(const Shuffles *shuffles, Words states, const uint8_t **in) {
    (void)shuffles;
    __mmask16 set = _mm512_cmplt_epu32_mask((__m512i)states, _mm512_set1_epi32(1 << 16));
    __m512i next = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)*in));
    *in += 2 * __builtin_popcount(set);
    return (Words)_mm512_mask_or_epi32((__m512i)states, set, (__m512i)(states << 16),
                                       _mm512_mask_expand_epi32(next, set, next));
}

INLINE Words push_words(const Shuffles *shuffles, Words states, Ints needs, uint8_t **out) {
    (void)shuffles;
    const int count = __builtin_popcount(set_of(needs));
    __m256i packed =
        _mm512_cvtepi32_epi16(_mm512_mask_compress_epi32((__m512i)states, set_of(needs), (__m512i)states));
    _mm256_mask_storeu_epi16(*out -= 2 * count, (__mmask16)((1 << count) - 1), packed);
    return pick(needs, states >> 16, states);
}

#include "kernel.h"

const Kernel t4_dense_avx512 = {code_points, code_column};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
