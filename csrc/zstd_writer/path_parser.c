/* The parser for content with many short matches. A solver finds the cheapest path through the chunk, and
 * this file follows that path and emits its matches. */
#include "emitter.h"
#include "parsers.h"

/* The solver sees at most LONG_MATCH bytes of a match. From this length on, it pays to look further. */
enum { MIN_EXTENDED_MATCH = 11 };

static t4_solver *solver_for(t4_kernel kernel) {
#if defined(__x86_64__)
    if (kernel == T4_AVX512) return t4_solve_avx512;
    if (kernel == T4_AVX2) return t4_solve_avx2;
#elif defined(__aarch64__)
    if (kernel == T4_NEON) return t4_solve_neon;
#endif
    (void)kernel;
    return t4_solve_portable;
}

void t4_start_path_parser(t4_path_parser *parser, t4_kernel kernel, const uint8_t *content,
                          size_t content_bytes) {
    parser->solve = solver_for(kernel);
    parser->problem.content = content;
    /* Clearing large tables would take longer than parsing a small frame. */
    const size_t bits = high_bit((uint32_t)max_size(content_bytes, 1 << MIN_TABLE_BITS));
    parser->problem.table_bits = (unsigned)min_size(bits, MAX_TABLE_BITS);
    memset(parser->problem.last_seen, 0, N_SLOTS(parser->problem.table_bits) * sizeof(uint32_t));
    memset(parser->matches, 0, N_EMPTY_MATCHES * sizeof(t4_match));
}

/* Changes `match` to the distance `rival` if that matches at least as far, up to `end`. */
static void try_distance(const uint8_t *content, size_t end, t4_match *match, uint32_t rival) {
    const uint8_t *here = content + match->position;
    if (rival - 1 >= match->position || load64(here) != load64(here - rival)) return;
    const uint32_t length = (uint32_t)match_length(here, rival, end - match->position);
    if (length >= match->length) match->length = length, match->distance = rival;
}

/* Makes `match` as long as it can be, and adds it to the list that ends at `next`. Earlier matches that it
 * comes to cover are dropped. Returns the new end of the list. */
static t4_match *add_extended(const t4_problem *problem, size_t end, t4_match match, t4_match *next) {
    const uint8_t *content = problem->content;
    match.length = (uint32_t)match_length(content + match.position, match.distance, end - match.position);
    /* Recent distances have short codes, and a candidate from just before the end also matches beyond it. */
    try_distance(content, end, &match, next[-1].distance);
    try_distance(content, end, &match, next[-2].distance);
    const size_t near_end = match.position + match.length - SHORT_MATCH / 2 - problem->start;
    if (near_end < problem->count) try_distance(content, end, &match, problem->distances[near_end][SAME_8]);

    const size_t earliest = match_start(content, match.position, match.distance, problem->start);
    while (next[-1].position >= earliest) next--; /* `earliest` is never 0, so this stops at the empty ones */
    const uint32_t position = (uint32_t)max_size(earliest, next[-1].position + next[-1].length);
    *next = (t4_match){position, match.position + match.length - position, match.distance};
    return next + 1;
}

/* Lists the matches on the cheapest path, none of which passes `end`. Returns the end of the list. */
HOT static t4_match *follow_steps(const t4_problem *problem, size_t end, t4_match *next) {
    const size_t start = problem->start, count = min_size(problem->count, end - start - MIN_MATCH);
    for (size_t i = 0; i < count;) {
        const uint32_t step = problem->steps[i], length = step & STEP_LENGTH_MASK;
        i += step >> STEP_LITERALS_SHIFT;
        if (i >= count || length == 0) continue;
        const uint32_t distance = problem->distances[i][(step >> STEP_CANDIDATE_SHIFT) % N_CANDIDATES];
        const t4_match match = {(uint32_t)(start + i), length, distance};
        if (length >= MIN_EXTENDED_MATCH) {
            next = add_extended(problem, end, match, next);
            i = next[-1].position + next[-1].length - start;
        } else {
            __builtin_prefetch(problem->content + match.position - distance); /* for emit_matches() */
            *next++ = match;
            i += length;
        }
    }
    if (next[-1].position + next[-1].length > end) next[-1].length = (uint32_t)end - next[-1].position;
    return next;
}

HOT static void emit_matches(const uint8_t *content, const t4_match *match, const t4_match *end,
                             t4_tokens *chunk) {
    t4_emitter out = begin(content, chunk);
    for (; match < end; match++) {
        const uint8_t *here = content + match->position;
        const uint32_t checked_bytes = UINT32_MAX >> 8 * (match->length == 3);
        if ((load32(here) ^ load32(here - match->distance)) & checked_bytes) continue; /* a hash collision */
        /* A match often covers the last literals before it too, where another candidate was nearer. */
        size_t n_earlier = 0;
        if (match->position >= match->distance + 8) {
            const uint64_t difference = load64(here - 8) ^ load64(here - 8 - match->distance);
            n_earlier = min_size((size_t)__builtin_clzll(difference | 1) / 8, match->position - out.covered);
        }
        emit(&out, match->position - n_earlier, match->length + n_earlier, match->distance);
    }
    finish(out);
}

void t4_parse_cheapest(t4_path_parser *parser, const t4_counts *expected, t4_tokens *chunk) {
    t4_problem *problem = &parser->problem;
    t4_match *matches = parser->matches + N_EMPTY_MATCHES, *matches_end = matches;
    problem->start = chunk->start;
    problem->count = (chunk->end - chunk->start) / N_LANES * N_LANES;
    if (problem->count > 0) {
        t4_set_prices(&problem->prices, expected);
        parser->solve(problem);
        matches_end = follow_steps(problem, chunk->end, matches);
    }
    emit_matches(problem->content, matches, matches_end, chunk);
}
