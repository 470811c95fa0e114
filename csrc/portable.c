/* The kernels in plain C. */
#include "kernels.h"

static int split(const t4_shape *shape, const uint8_t *rows, uint8_t *planes, size_t count) {
    const size_t n = shape->n_points, stride = 4 * shape->n_columns;
    for (size_t column = 0; column < shape->n_columns; column++) {
        const uint8_t dtype = shape->dtypes[column];
        for (size_t i = 0; i < count; i++) {
            const uint8_t *value = rows + i * stride + 4 * column;
            if (dtype == T4_F4S) {
                for (size_t byte = 0; byte < 4; byte++) planes[byte * n + i] = value[byte];
            } else {
                if (!fits(value, dtype)) return 0;
                planes[i] = narrow(value);
            }
        }
        planes += planes_of(dtype) * n;
    }
    return 1;
}

static void join(const t4_shape *shape, const uint8_t *planes, uint8_t *rows, size_t count) {
    const size_t n = shape->n_points, stride = 4 * shape->n_columns;
    for (size_t column = 0; column < shape->n_columns; column++) {
        const uint8_t dtype = shape->dtypes[column];
        for (size_t i = 0; i < count; i++) {
            uint8_t *value = rows + i * stride + 4 * column;
            if (dtype == T4_F4S) {
                for (size_t byte = 0; byte < 4; byte++) value[byte] = planes[byte * n + i];
            } else {
                const float widened = widen(planes[i], dtype);
                memcpy(value, &widened, sizeof widened);
            }
        }
        planes += planes_of(dtype) * n;
    }
}

static void solve(t4_segment *segment) {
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

const t4_kernels t4_portable_kernels = {1, 1, split, join, solve};
