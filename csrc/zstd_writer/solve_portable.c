/* The shortest path through a segment, in plain C. */
#include "segment.h"

void t4_solve_portable(t4_segment *segment) {
    const t4_prices *prices = &segment->prices;
    t4_long_match long_match = {0, 0, 0};
    for (size_t i = segment->count; i-- > 0;) {
        const size_t position = segment->start + i;
        const uint8_t *here = segment->content + position;
        const uint16_t *edge_prices = prices->edges[*here];
        t4_step *step = &segment->steps[i];

        uint32_t costs[N_EDGES];
        for (size_t edge = 0; edge < N_EDGES; edge++) costs[edge] = UNREACHABLE;
        for (size_t k = 0; k < 2; k++) {
            const size_t distance = position - segment->candidates[i][k];
            const uint8_t price = distance_price(prices, distance);
            const size_t longest = price == NO_PRICE ? 0 : match_length(here, distance, SHORT_MATCH);
            for (size_t length = MIN_MATCH; length <= longest; length++) {
                const size_t edge = SHORT_MATCH - length;
                costs[edge] =
                    (uint32_t)min_size(costs[edge], 0u + price + edge_prices[edge] + step[length].cost);
            }
        }
        costs[LONG_EDGE] = long_edge_cost(segment, &long_match, i);
        costs[LITERAL_EDGE] = 0u + edge_prices[LITERAL_EDGE] + step[1].cost;

        uint16_t best = 0;
        for (uint16_t edge = 1; edge < N_EDGES; edge++)
            if (costs[edge] < costs[best]) best = edge;
        *step = (t4_step){(uint16_t)costs[best], best};
    }
}
