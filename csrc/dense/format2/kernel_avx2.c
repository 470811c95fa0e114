/* Eight lanes at a time. All of this file is compiled for AVX2, and runs only where that was found. */
#include "section.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx2,bmi,bmi2,popcnt")
#endif

#define WIDTH 8
#include "lanes.h"

INLINE unsigned set_of(Ints condition) { return (unsigned)_mm256_movemask_ps((__m256)condition); }

INLINE Words pick(Ints condition, Words if_so, Words if_not) {
    return (Words)_mm256_blendv_ps((__m256)if_not, (__m256)if_so, (__m256)condition);
}
INLINE int any(Ints condition) { return set_of(condition) != 0; }
INLINE Ints lower(Ints a, Ints b) { return (Ints)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE Ints higher(Ints a, Ints b) { return (Ints)_mm256_max_epi32((__m256i)a, (__m256i)b); }
INLINE Words lesser(Words a, Words b) { return (Words)_mm256_min_epu32((__m256i)a, (__m256i)b); }
INLINE Words greater(Words a, Words b) { return (Words)_mm256_max_epu32((__m256i)a, (__m256i)b); }
INLINE Floats no_more(Floats value, Floats limit) { return _mm256_min_ps(value, limit); }
INLINE Floats no_less(Floats value, Floats limit) { return _mm256_max_ps(value, limit); }
INLINE Floats root(Floats value) { return _mm256_sqrt_ps(value); }
INLINE Words gather(const void *table, Words places) {
    return (Words)_mm256_i32gather_epi32(table, (__m256i)places, 4);
}

INLINE __m256i shuffled(__m256i values, const uint8_t *places) {
    return _mm256_permutevar8x32_epi32(values,
                                       _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)load64(places))));
}

INLINE Words pull_words(const Shuffles *shuffles, Words states, const uint8_t **in) {
    Ints needs = states >> 16 == 0;
    unsigned set = set_of(needs);
    __m256i next = _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)*in));
    *in += 2 * __builtin_popcount(set);
    return pick(needs, states << 16 | (Words)shuffled(next, shuffles->spread[set]), states);
}

INLINE Words push_words(const Shuffles *shuffles, Words states, Ints needs, uint8_t **out) {
    unsigned set = set_of(needs);
    __m256i packed = shuffled((__m256i)(states & 0xFFFF), shuffles->packed[set]);
    _mm_storeu_si128((void *)(*out - 16),
                     _mm_packus_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
    *out -= 2 * __builtin_popcount(set);
    return pick(needs, states >> 16, states);
}

#include "kernel.h"

const Kernel t4_dense_avx2 = {code_points, code_column};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
