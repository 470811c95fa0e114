/* The shortest path through a segment, for aarch64. */
#include "segment.h"

#ifdef __aarch64__
#include <arm_neon.h>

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

void t4_solve_neon(t4_segment *segment) {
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
#endif
