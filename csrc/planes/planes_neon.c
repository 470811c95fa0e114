/* Splitting and joining for aarch64. */
#include "plane_kernels.h"

#ifdef __aarch64__
#include <arm_neon.h>

/* One column of 16 points: quarter q has points 4q to 4q + 3. */
enum { GROUP_POINTS = 16 };
typedef struct {
    uint32x4_t quarter[4];
} column16;

/* Transposes 4 by 4 words. */
static inline void transpose(uint32x4_t v[4]) {
    const uint32x4x2_t even = vzipq_u32(v[0], v[2]), odd = vzipq_u32(v[1], v[3]);
    const uint32x4x2_t low = vzipq_u32(even.val[0], odd.val[0]), high = vzipq_u32(even.val[1], odd.val[1]);
    v[0] = low.val[0], v[1] = low.val[1], v[2] = high.val[0], v[3] = high.val[1];
}

/* Interleaves the bytes of four planes into words. */
static inline column16 interleave(uint8x16_t p0, uint8x16_t p1, uint8x16_t p2, uint8x16_t p3) {
    const uint8x16x2_t even = vzipq_u8(p0, p2), odd = vzipq_u8(p1, p3);
    const uint8x16x2_t low = vzipq_u8(even.val[0], odd.val[0]), high = vzipq_u8(even.val[1], odd.val[1]);
    return (column16){{vreinterpretq_u32_u8(low.val[0]), vreinterpretq_u32_u8(low.val[1]),
                       vreinterpretq_u32_u8(high.val[0]), vreinterpretq_u32_u8(high.val[1])}};
}

static inline uint8x16x4_t deinterleave(column16 words) {
    const uint32x4_t *q = words.quarter;
    const uint8x16x2_t low = vuzpq_u8(vreinterpretq_u8_u32(q[0]), vreinterpretq_u8_u32(q[1]));
    const uint8x16x2_t high = vuzpq_u8(vreinterpretq_u8_u32(q[2]), vreinterpretq_u8_u32(q[3]));
    const uint8x16x2_t even = vuzpq_u8(low.val[0], high.val[0]), odd = vuzpq_u8(low.val[1], high.val[1]);
    return (uint8x16x4_t){{even.val[0], odd.val[0], even.val[1], odd.val[1]}};
}

/* The float32 that the top byte of each word stands for. */
static inline uint32x4_t widen_top_bytes(uint32x4_t words, uint8_t dtype) {
    return vreinterpretq_u32_f32(dtype == T4_U1
                                     ? vcvtq_f32_u32(vshrq_n_u32(words, 24))
                                     : vcvtq_f32_s32(vshrq_n_s32(vreinterpretq_s32_u32(words), 24)));
}

static int split(const t4_shape *shape, const uint8_t *rows, uint8_t *planes, size_t count) {
    const size_t n = shape->n_points, width = shape->n_columns, stride = 4 * width;
    column16 columns[T4_MAX_COLUMNS];
    for (size_t first = 0; first < count; first += GROUP_POINTS) {
        for (size_t next = 0; next < width; next += 4) {
            const size_t left = min_size(next, width - 4); /* the last four may overlap those before */
            for (size_t q = 0; q < 4; q++) {
                uint32x4_t v[4];
                for (size_t i = 0; i < 4; i++)
                    v[i] = vreinterpretq_u32_u8(vld1q_u8(rows + (first + 4 * q + i) * stride + 4 * left));
                transpose(v);
                for (size_t i = 0; i < 4; i++) columns[left + i].quarter[q] = v[i];
            }
        }
        uint8_t *plane = planes + first;
        uint32x4_t misfits = vdupq_n_u32(0);
        for (size_t c = 0; c < width; c++) {
            const uint8_t dtype = shape->dtypes[c];
            column16 words = columns[c];
            for (size_t q = 0; q < 4 && dtype != T4_F4S; q++) {
                const uint32x4_t value = words.quarter[q];
                words.quarter[q] = vreinterpretq_u32_s32(vcvtq_s32_f32(vreinterpretq_f32_u32(value)));
                misfits |= value ^ widen_top_bytes(vshlq_n_u32(words.quarter[q], 24), dtype);
            }
            const uint8x16x4_t bytes = deinterleave(words);
            for (size_t byte = 0; byte < planes_of(dtype); byte++, plane += n)
                vst1q_u8(plane, bytes.val[byte]);
        }
        if (vmaxvq_u32(misfits)) return 0;
    }
    return 1;
}

static void join(const t4_shape *shape, const uint8_t *planes, uint8_t *rows, size_t count) {
    const size_t n = shape->n_points, width = shape->n_columns, stride = 4 * width;
    column16 columns[T4_MAX_COLUMNS];
    for (size_t first = 0; first < count; first += GROUP_POINTS) {
        const uint8_t *plane = planes + first;
        for (size_t c = 0; c < width; c++) {
            const uint8_t dtype = shape->dtypes[c];
            const uint8x16_t low = vld1q_u8(plane);
            if (dtype == T4_F4S) {
                columns[c] =
                    interleave(low, vld1q_u8(plane + n), vld1q_u8(plane + 2 * n), vld1q_u8(plane + 3 * n));
            } else {
                const column16 words = interleave(low, low, low, low);
                for (size_t q = 0; q < 4; q++)
                    columns[c].quarter[q] = widen_top_bytes(words.quarter[q], dtype);
            }
            plane += planes_of(dtype) * n;
        }
        for (size_t next = 0; next < width; next += 4) {
            const size_t left = min_size(next, width - 4);
            for (size_t q = 0; q < 4; q++) {
                uint32x4_t v[4];
                for (size_t i = 0; i < 4; i++) v[i] = columns[left + i].quarter[q];
                transpose(v);
                for (size_t i = 0; i < 4; i++)
                    vst1q_u8(rows + (first + 4 * q + i) * stride + 4 * left, vreinterpretq_u8_u32(v[i]));
            }
        }
    }
}

const t4_plane_kernels t4_neon_planes = {GROUP_POINTS, 4, split, join};
#endif
