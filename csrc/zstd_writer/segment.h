/* The cheapest way to write a stretch of bytes, found as a shortest path.
 *
 * Eight edges leave each position. Edges 0 to 5 are matches of 8 down to 3 bytes with one of the
 * position's two candidates; then come a longer match and a literal. A tie goes to the first. */
#pragma once

#include "tokens.h"

enum { SHORT_MATCH = 8, LONG_EDGE = 6, LITERAL_EDGE = 7, N_EDGES = 8 };

/* Prices and costs are in quarters of a bit, and a segment of literals has to stay reachable. */
enum { BIT = 4, SEGMENT_BYTES = 1024, MAX_LITERAL_PRICE = 15 * BIT, NO_PRICE = 0xFF, UNREACHABLE = 0xFFFF };

typedef struct {
    uint16_t edges[256][N_EDGES]; /* by the byte at the position; a match's is without its distance */
    uint16_t lengths[N_CODES];    /* by match length code */
    uint8_t distances[32];        /* by offset code */
} t4_prices;

typedef struct {
    uint16_t cost, edge; /* from here to the end of the segment, and the first edge on that way */
} t4_step;

typedef struct {
    const uint8_t *content;
    size_t start, count; /* the count is a multiple of 4, and not 0 */
    t4_prices prices;
    uint32_t candidates[SEGMENT_BYTES][2];  /* earlier positions that may hold the same bytes */
    t4_step steps[SEGMENT_BYTES + N_EDGES]; /* the caller fills in the costs past the end */
    uint32_t long_distances[SEGMENT_BYTES]; /* of the long edges */
} t4_segment;

/* Fills in `segment->steps` from the last position to the first. All give the portable one's result. */
typedef void t4_solver(t4_segment *segment);
t4_solver t4_solve_portable, t4_solve_avx2, t4_solve_neon;

static inline uint8_t distance_price(const t4_prices *prices, size_t distance) {
    return prices->distances[high_bit((uint32_t)distance + 3)];
}

/* For each edge of the last position, the cost from where it leads. */
static inline void get_last_costs(const t4_segment *segment, uint16_t costs[N_EDGES]) {
    for (size_t edge = 0; edge < N_EDGES; edge++)
        costs[edge] = segment->steps[segment->count + LITERAL_EDGE - edge].cost;
}

/* The best long match from the position after this one. A distance of 0 means none. */
typedef struct {
    size_t distance, end;
    uint32_t cost; /* of its distance, and of the way on from its end */
} t4_long_match;

static inline uint32_t cost_from(const t4_segment *segment, t4_long_match match, size_t i) {
    return match.cost + segment->prices.lengths[match_length_code((uint32_t)(match.end - i - MIN_MATCH))];
}

/* Grows `best` back to position `i`, or replaces it with that position's second candidate.
 * A position may be skipped if there is no `best` and no candidate matches SHORT_MATCH bytes. */
static inline uint16_t long_edge_cost(t4_segment *segment, t4_long_match *best, size_t i) {
    enum { MAX_COMPARED = 64 }; /* keeps the time linear */
    const size_t position = segment->start + i, distance = position - segment->candidates[i][1];
    const uint8_t *here = segment->content + position;

    if (best->distance > position || *here != *(here - best->distance)) best->distance = 0;
    uint32_t cost = best->distance ? cost_from(segment, *best, i) : UNREACHABLE;

    if (distance != best->distance && load64(here) == load64(here - distance)) {
        const uint8_t price = distance_price(&segment->prices, distance);
        const size_t limit = min_size(MAX_COMPARED, segment->count + N_EDGES - 1 - i);
        const size_t end = i + match_length(here, distance, limit);
        const t4_long_match rival = {distance, end, 0u + price + segment->steps[end].cost};
        if (price != NO_PRICE && cost_from(segment, rival, i) <= cost) {
            *best = rival;
            cost = cost_from(segment, rival, i);
        }
    }
    segment->long_distances[i] = (uint32_t)best->distance;
    return (uint16_t)min_size(cost, UNREACHABLE);
}
