/* The kernels for aarch64. */
#include "kernels.h"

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

/* For each length from 1 to 8, the price of candidate `k`'s distance if it matches that far. */
static inline uint8x8_t price_by_length(const t4_segment *segment, size_t i, size_t k) {
    const size_t position = segment->start + i, candidate = segment->candidates[i][k];
    const uint8x8_t equal =
        vceq_u8(vld1_u8(segment->content + position), vld1_u8(segment->content + candidate));
    /* Adding one clears the equal bytes up to the first that differs. */
    const uint8x8_t matched =
        vbic_u8(equal, vreinterpret_u8_u64(vadd_u64(vreinterpret_u64_u8(equal), vdup_n_u64(1))));
    return vorr_u8(vdup_n_u8(distance_price(&segment->prices, position - candidate)), vceqz_u8(matched));
}

static void solve(t4_segment *segment) {
    const uint8_t *bytes = segment->content + segment->start;
    const uint8x8_t by_edge = {7, 6, 5, 4, 3, 2, 0xFF, 0xFF};
    t4_long_match long_match = {0, 0, 0};
    uint16_t last_costs[N_EDGES];
    get_last_costs(segment, last_costs);
    uint16x8_t ahead = vld1q_u16(last_costs); /* the cost from where each edge leads */

    for (size_t i = segment->count; i-- > 0;) {
        const uint8x8_t prices =
            vtbl1_u8(vmin_u8(price_by_length(segment, i, 0), price_by_length(segment, i, 1)), by_edge);
        /* Real prices are below 128, and NO_PRICE widens to UNREACHABLE. */
        const uint16x8_t distance_prices = vreinterpretq_u16_s16(vmovl_s8(vreinterpret_s8_u8(prices)));
        uint16x8_t costs =
            vqaddq_u16(vqaddq_u16(distance_prices, vld1q_u16(segment->prices.edges[bytes[i]])), ahead);
        if (long_match.distance || vget_lane_u8(prices, 0) != NO_PRICE)
            costs = vsetq_lane_u16(long_edge_cost(segment, &long_match, i), costs, LONG_EDGE);

        const uint16x8_t best = vdupq_n_u16(vminvq_u16(costs));
        const uint64_t is_best = vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(vceqq_u16(costs, best))), 0);
        segment->steps[i] = (t4_step){vgetq_lane_u16(best, 0), (uint16_t)(__builtin_ctzll(is_best) / 8)};
        ahead = vextq_u16(ahead, best, 1);
    }
}

const t4_kernels t4_neon_kernels = {GROUP_POINTS, 4, split, join, solve};
#endif
