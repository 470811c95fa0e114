/* Splitting and joining for x86-64 with AVX2. */
#include "plane_kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "../cpu.h"

/* One column of 32 points. Few AVX2 shuffles cross the middle of a register, so its halves work
 * apart: quarter q has points 4q to 4q + 3 in its low half and those 16 further on in its high. */
enum { GROUP_POINTS = 32 };
typedef struct {
    __m256i quarter[4];
} column32;

AVX2 static inline __m256i load(const void *from) { return _mm256_loadu_si256(from); }

/* Transposes 4 by 4 words in each half. */
AVX2 static inline void transpose(__m256i v[4]) {
    const __m256i a = _mm256_unpacklo_epi32(v[0], v[1]), b = _mm256_unpackhi_epi32(v[0], v[1]);
    const __m256i c = _mm256_unpacklo_epi32(v[2], v[3]), d = _mm256_unpackhi_epi32(v[2], v[3]);
    v[0] = _mm256_unpacklo_epi64(a, c), v[1] = _mm256_unpackhi_epi64(a, c);
    v[2] = _mm256_unpacklo_epi64(b, d), v[3] = _mm256_unpackhi_epi64(b, d);
}

/* Interleaves the bytes of four planes into words. */
AVX2 static inline column32 interleave(__m256i p0, __m256i p1, __m256i p2, __m256i p3) {
    const __m256i a = _mm256_unpacklo_epi8(p0, p1), b = _mm256_unpackhi_epi8(p0, p1);
    const __m256i c = _mm256_unpacklo_epi8(p2, p3), d = _mm256_unpackhi_epi8(p2, p3);
    return (column32){{_mm256_unpacklo_epi16(a, c), _mm256_unpackhi_epi16(a, c), _mm256_unpacklo_epi16(b, d),
                       _mm256_unpackhi_epi16(b, d)}};
}

/* The float32 that the top byte of each word stands for. */
AVX2 static inline __m256i widen_top_bytes(__m256i words, uint8_t dtype) {
    const __m256i values = dtype == T4_U1 ? _mm256_srli_epi32(words, 24) : _mm256_srai_epi32(words, 24);
    return _mm256_castps_si256(_mm256_cvtepi32_ps(values));
}

AVX2 static int split(const t4_shape *shape, const uint8_t *rows, uint8_t *planes, size_t count) {
    const size_t n = shape->n_points, width = shape->n_columns, stride = 4 * width;
    const __m256i by_byte =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    column32 columns[T4_MAX_COLUMNS];
    for (size_t first = 0; first < count; first += GROUP_POINTS) {
        for (size_t next = 0; next < width; next += 4) {
            const size_t left = min_size(next, width - 4); /* the last four may overlap those before */
            for (size_t q = 0; q < 4; q++) {
                __m256i v[4];
                for (size_t i = 0; i < 4; i++) {
                    const uint8_t *row = rows + (first + 4 * q + i) * stride + 4 * left;
                    v[i] = _mm256_loadu2_m128i((const void *)(row + 16 * stride), (const void *)row);
                }
                transpose(v);
                for (size_t i = 0; i < 4; i++) columns[left + i].quarter[q] = v[i];
            }
        }
        uint8_t *plane = planes + first;
        __m256i misfits = _mm256_setzero_si256();
        for (size_t c = 0; c < width; c++) {
            const uint8_t dtype = shape->dtypes[c];
            __m256i v[4];
            for (size_t q = 0; q < 4; q++) {
                __m256i words = columns[c].quarter[q];
                if (dtype != T4_F4S) {
                    const __m256i integers = _mm256_cvttps_epi32(_mm256_castsi256_ps(words));
                    misfits |= words ^ widen_top_bytes(_mm256_slli_epi32(integers, 24), dtype);
                    words = integers;
                }
                v[q] = _mm256_shuffle_epi8(words, by_byte);
            }
            transpose(v);
            for (size_t byte = 0; byte < planes_of(dtype); byte++, plane += n)
                _mm256_storeu_si256((void *)plane, v[byte]);
        }
        if (!_mm256_testz_si256(misfits, misfits)) return 0;
    }
    return 1;
}

/* Stores quarter `q` of any number of columns, four at a time. */
AVX2 static inline void store_transposed(const column32 *columns, size_t width, size_t q, uint8_t *rows) {
    const size_t stride = 4 * width;
    for (size_t next = 0; next < width; next += 4) {
        const size_t left = min_size(next, width - 4);
        __m256i v[4];
        for (size_t i = 0; i < 4; i++) v[i] = columns[left + i].quarter[q];
        transpose(v);
        for (size_t i = 0; i < 4; i++) {
            uint8_t *row = rows + i * stride + 4 * left;
            _mm256_storeu2_m128i((void *)(row + 16 * stride), (void *)row, v[i]);
        }
    }
}

/* The same for five columns, in five vectors instead of eight. Word k of the rows is from column k % 5,
 * and rotating column c by c words puts each value in its place k % 4. */
AVX2 static inline void store_five(const column32 *columns, size_t q, uint8_t *rows) {
    const __m256i v[5] = {columns[0].quarter[q], _mm256_shuffle_epi32(columns[1].quarter[q], 0x93),
                          _mm256_shuffle_epi32(columns[2].quarter[q], 0x4E),
                          _mm256_shuffle_epi32(columns[3].quarter[q], 0x39), columns[4].quarter[q]};
    for (size_t k = 0; k < 20; k += 4) {
        const __m256i words =
            _mm256_blend_epi32(_mm256_blend_epi32(v[k % 5], v[(k + 1) % 5], 0x22),
                               _mm256_blend_epi32(v[(k + 2) % 5], v[(k + 3) % 5], 0x88), 0xCC);
        _mm256_storeu2_m128i((void *)(rows + 4 * (k + 16 * 5)), (void *)(rows + 4 * k), words);
    }
}

AVX2 static inline __attribute__((always_inline)) void
join_with(const uint8_t *dtypes, size_t width, size_t n, const uint8_t *planes, uint8_t *rows, size_t count) {
    column32 columns[T4_MAX_COLUMNS];
    for (size_t first = 0; first < count; first += GROUP_POINTS) {
        const uint8_t *plane = planes + first;
        for (size_t c = 0; c < width; c++) {
            const uint8_t dtype = dtypes[c];
            const __m256i low = load(plane);
            if (dtype == T4_F4S) {
                columns[c] = interleave(low, load(plane + n), load(plane + 2 * n), load(plane + 3 * n));
            } else {
                const column32 words = interleave(low, low, low, low);
                for (size_t q = 0; q < 4; q++)
                    columns[c].quarter[q] = widen_top_bytes(words.quarter[q], dtype);
            }
            plane += planes_of(dtype) * n;
        }
        for (size_t q = 0; q < 4; q++) {
            uint8_t *row = rows + (first + 4 * q) * 4 * width;
            if (width == 5) store_five(columns, q, row);
            else store_transposed(columns, width, q, row);
        }
    }
}

AVX2 static void join(const t4_shape *shape, const uint8_t *planes, uint8_t *rows, size_t count) {
    /* As constants, the usual dtypes leave no loop over the columns. */
    static const uint8_t usual[5] = {T4_F4S, T4_F4S, T4_F4S, T4_U1, T4_I1};
    if (shape->n_columns == 5 && memcmp(shape->dtypes, usual, 5) == 0)
        join_with(usual, 5, shape->n_points, planes, rows, count);
    else join_with(shape->dtypes, shape->n_columns, shape->n_points, planes, rows, count);
}

const t4_plane_kernels t4_avx2_planes = {GROUP_POINTS, 4, split, join};
#endif
