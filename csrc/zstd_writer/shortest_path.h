/* The second half of a solver: the cheapest way from each position to the end of its lane.
 *
 * Each position's cost depends on those after it, so one lane is serial work. The arrays are therefore
 * transposed into rows that hold one position of every lane, and a row is solved as a few vectors.
 * The file that includes this defines KERNEL, the attributes for its instruction set, and VECTOR_BYTES. */
#pragma once

#include "solver.h"

/* A lane starts this far into the next one, so that its last choices take into account what follows. */
enum { OVERLAP_ROWS = 16, MAX_ROWS = MAX_CHUNK_BYTES / N_LANES + OVERLAP_ROWS };

/* A bit that no real cost reaches, not even that of a whole lane of the dearest literals. */
enum { UNREACHABLE = 0x4000 };

/* Deals out `n_parts` equal parts of an array in turn, like shuffling cards. */
KERNEL static inline void interleave(const uint16_t *restrict in, size_t count, size_t n_parts,
                                     uint16_t *restrict out) {
    const size_t part_count = count / n_parts;
    for (size_t i = 0; i < part_count; i++)
        for (size_t part = 0; part < n_parts; part++) out[n_parts * i + part] = in[part * part_count + i];
}

/* The reverse, for two parts. */
KERNEL static inline void deinterleave(const uint16_t *restrict in, size_t count, uint16_t *restrict even,
                                       uint16_t *restrict odd) {
    for (size_t i = 0; i < count / 2; i++) even[i] = in[2 * i], odd[i] = in[2 * i + 1];
}

/* Interleaves N_LANES parts. It takes three passes, since compilers vectorise only a few parts at a time. */
KERNEL static inline void lanes_to_rows(t4_problem *problem, uint16_t *words, size_t count) {
    interleave(words, count, 4, problem->spare[0]);
    interleave(problem->spare[0], count, 4, problem->spare[1]);
    interleave(problem->spare[1], count, 2, words);
}

KERNEL static inline void rows_to_steps(t4_problem *problem) {
    uint16_t *in = problem->spare[0], *out = problem->steps;
    for (size_t n_parts = 1; n_parts < N_LANES; n_parts *= 2) { /* an odd number of passes */
        deinterleave(in, problem->count, out, out + problem->count / 2);
        uint16_t *done = out;
        out = in, in = done;
    }
}

/* One number for each of a few lanes. Comparing two gives -1 in the lanes where it holds, and else 0. */
typedef int16_t lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t unsigned_lanes __attribute__((vector_size(VECTOR_BYTES)));
enum { LANES_PER_VECTOR = VECTOR_BYTES / 2 };

KERNEL static inline lanes load_lanes(const uint16_t *words) {
    lanes loaded;
    memcpy(&loaded, words, sizeof loaded);
    return loaded;
}

KERNEL static inline lanes all(int value) { return (lanes){0} + (int16_t)value; }
KERNEL static inline lanes choose(lanes where, lanes then, lanes otherwise) {
    return (where & then) | (~where & otherwise);
}
KERNEL static inline lanes shifted_down(lanes words, int n_bits) {
    return (lanes)((unsigned_lanes)words >> n_bits);
}

/* Keeps the bits below the lowest that is clear: those of the bytes up to the first that differs. */
KERNEL static inline lanes matching_bytes(lanes equal) { return equal & ~(lanes)((unsigned_lanes)equal + 1); }

/* A way onward from a position: what it costs up to the end of the lane, and its first step. */
typedef struct {
    lanes cost, step;
} way;

KERNEL static inline way cheaper(way first, way second) {
    const lanes is_second = second.cost < first.cost;
    return (way){choose(is_second, second.cost, first.cost), choose(is_second, second.step, first.step)};
}

KERNEL static inline way plus(way onward, lanes price) { return (way){onward.cost + price, onward.step}; }

KERNEL static inline way unless(lanes is_impossible, way onward) {
    return (way){onward.cost | (is_impossible & UNREACHABLE), onward.step};
}

KERNEL static inline way with_distance(way onward, lanes price) {
    return unless(price == NO_PRICE, plus(onward, price));
}

/* A match, less the price of its distance. `costs` are those of these lanes, from this row on. */
KERNEL static inline way match(const t4_prices *prices, const lanes *costs, int candidate, int length) {
    return (way){costs[length] + prices->lengths[length], all(candidate << STEP_CANDIDATE_SHIFT | length)};
}

/* SAME_3 and SAME_4 offer just that length, SAME_5 any up to SHORT_MATCH, and SAME_8 its whole length. */
KERNEL static inline way cheapest_match(const t4_prices *prices, const lanes *costs, lanes prices_3_4,
                                        lanes prices_5_8, lanes same_5, lanes same_8) {
    way of_5 = unless(same_5 < (1 << 5) - 1, match(prices, costs, SAME_5, 5));
#pragma GCC unroll 8
    for (int length = 6; length <= SHORT_MATCH; length++)
        of_5 = cheaper(unless(same_5 < (int16_t)((1 << length) - 1), match(prices, costs, SAME_5, length)),
                       of_5);

    way of_8 = unless((same_8 & 0xFF) != 0xFF, match(prices, costs, SAME_8, SHORT_MATCH));
    const lanes further = shifted_down(same_8, SHORT_MATCH);
#pragma GCC unroll 8
    for (int length = SHORT_MATCH + 1; length <= LONG_MATCH; length++) {
        const lanes reaches = further > (int16_t)((1 << (length - SHORT_MATCH)) - 2);
        of_8 =
            (way){choose(reaches, match(prices, costs, SAME_8, length).cost, of_8.cost), of_8.step - reaches};
    }
    return cheaper(
        cheaper(with_distance(of_5, prices_5_8 & 0xFF), with_distance(of_8, shifted_down(prices_5_8, 8))),
        cheaper(with_distance(match(prices, costs, SAME_4, 4), shifted_down(prices_3_4, 8)),
                with_distance(match(prices, costs, SAME_3, 3), prices_3_4 & 0xFF)));
}

/* The step with one more literal before it. If that is too many to count, it is a step of only that one. */
KERNEL static inline lanes with_a_literal(lanes step) {
    const lanes is_full = shifted_down(step, STEP_LITERALS_SHIFT) == 0xFF;
    return (lanes)((unsigned_lanes)(step & ~is_full) + (1 << STEP_LITERALS_SHIFT));
}

/* Solves the lanes from `lane` on that fill a vector. A position has one cheapest way for straight after a
 * match and another for after a literal, since the number of literals in a sequence has its price too. */
KERNEL static inline void solve_lanes(t4_problem *problem, size_t lane) {
    const size_t n_rows = problem->count / N_LANES, end = n_rows + min_size(OVERLAP_ROWS, n_rows);
    const t4_prices prices = problem->prices;
    lanes costs[MAX_ROWS + LONG_MATCH];
    /* A match that reaches past the end saves about three bits for each byte there. */
    for (int past = 0; past < LONG_MATCH; past++)
        costs[end + (size_t)past] = all((LONG_MATCH - past) * 3 * BIT);
    way after_literal = {costs[end], all(0)};

    for (size_t row = end; row-- > 0;) {
        const size_t first = (row < n_rows ? row : row - n_rows) * N_LANES, from = lane + (row >= n_rows);
        const uint16_t *distance_prices = problem->distance_prices + 2 * first + from;
        const lanes literal_and_same_5 = load_lanes(problem->literal_and_same_5 + first + from);
        const way by_match = cheapest_match(&prices, costs + row, load_lanes(distance_prices),
                                            load_lanes(distance_prices + N_LANES),
                                            matching_bytes(shifted_down(literal_and_same_5, 8)),
                                            matching_bytes(load_lanes(problem->same_8 + first + from)));
        const way by_literal = {after_literal.cost + (literal_and_same_5 & 0xFF),
                                with_a_literal(after_literal.step)};
        const way after_match = cheaper(plus(by_match, all(prices.match_after_match)),
                                        plus(by_literal, all(prices.literal_after_match)));
        after_literal = cheaper(plus(by_match, all(prices.match_after_literal)),
                                plus(by_literal, all(prices.literal_after_literal)));
        costs[row] = after_match.cost;
        memcpy(problem->spare[0] + row * N_LANES + lane, &after_match.step, sizeof(lanes));
    }
}

KERNEL static inline void find_shortest_path(t4_problem *problem) {
    lanes_to_rows(problem, problem->distance_prices, 2 * problem->count);
    lanes_to_rows(problem, problem->literal_and_same_5, problem->count);
    lanes_to_rows(problem, problem->same_8, problem->count);
    /* The last lane has no next one, and reads a word past the end. Those must not be left over from before.
     */
    problem->distance_prices[2 * problem->count] = problem->literal_and_same_5[problem->count] =
        problem->same_8[problem->count] = 0;
    for (size_t lane = 0; lane < N_LANES; lane += LANES_PER_VECTOR) solve_lanes(problem, lane);
    rows_to_steps(problem);
}
