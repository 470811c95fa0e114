/* The parser for content with many short matches. For each segment it finds two candidate matches per
 * position, has the cheapest path through them solved, and emits the matches on that path. */
#include "emitter.h"
#include "parsers.h"
#include "prices.h"

static t4_solver *solver_for(t4_kernel kernel) {
#if defined(__x86_64__)
    if (kernel == T4_AVX2) return t4_solve_avx2;
#elif defined(__aarch64__)
    if (kernel == T4_NEON) return t4_solve_neon;
#endif
    (void)kernel;
    return t4_solve_portable;
}

void t4_start_path_parser(t4_path_parser *parser, t4_kernel kernel, const uint8_t *content) {
    parser->solve = solver_for(kernel);
    parser->segment.content = content;
    memset(parser->first, 0, sizeof parser->first);
    memset(parser->second, 0, sizeof parser->second);
    memset(parser->pairs, 0, sizeof parser->pairs);
}

/* A hash of three bytes, with a factor such that adding 1 to each of them gives the next slot.
 * Coordinates drift, so this keeps the slots in use within few cache lines. */
static size_t first_slot(uint64_t word) {
    return (size_t)((word & 0xFFFFFF) * 0xA43823A477E3A478u >> (64 - FIRST_HASH_BITS));
}

static uint64_t low_bytes(size_t n_bytes) { return UINT64_MAX >> (64 - 8 * n_bytes); }

/* The first candidate is the nearest position with the same three bytes, the second with the same key. */
HOT static void find_candidates(t4_path_parser *parser, uint64_t key_mask) {
    t4_segment *segment = &parser->segment;
    const size_t start = segment->start, count = segment->count;
    const uint8_t *bytes = segment->content + start;
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++) {
        const uint64_t word = load64(bytes + i);
        uint32_t *first = &parser->first[first_slot(word)];
        uint32_t *second = &parser->second[hash(word & key_mask, SECOND_HASH_BITS)];
        segment->candidates[i][0] = *first;
        segment->candidates[i][1] = *second;
        *first = *second = (uint32_t)(start + i);
    }
}

/* Where each point comes twice, even noise has matches: "aabb" was last seen a plane or two ago. A hash
 * table loses many entries over that distance, but one with a slot for each a and b loses none. */
static void find_pairs(t4_path_parser *parser) {
    t4_segment *segment = &parser->segment;
    for (size_t i = 0; i < segment->count; i++) {
        const uint32_t position = (uint32_t)(segment->start + i), word = load32(segment->content + position);
        if ((word ^ word >> 8) & 0xFF00FF) continue;
        uint32_t *last_seen = &parser->pairs[word >> 8 & 0xFFFF];
        if (*last_seen && position - *last_seen < 1 << (WINDOW_LOG - 1))
            segment->candidates[i][0] = *last_seen;
        *last_seen = position;
    }
}

/* A solved step records only the length of its match. Finds a distance that matches for that length,
 * and prefers the distance of the match before last, which has a short code. */
static uint32_t short_distance(const t4_segment *segment, size_t i, size_t length, uint32_t before_last) {
    const uint32_t position = (uint32_t)(segment->start + i);
    const uint32_t near = position - segment->candidates[i][0], far = position - segment->candidates[i][1];
    const uint8_t *here = segment->content + position;
    const uint64_t word = load64(here), mask = low_bytes(length);
    const uint32_t found = (load64(here - near) ^ word) & mask ? far : near;
    const uint64_t differs = ((load64(here - before_last) ^ word) & mask) | (before_last == 0);
    return differs ? found : before_last;
}

/* Extends a match in both directions and emits it. A recent distance is used if it matches as far. */
static void emit_grown(t4_emitter *out, size_t position, uint32_t distance) {
    const uint8_t *content = out->content;
    const size_t length = match_length(content + position, distance, out->chunk->end - position);
    for (size_t k = 2; k-- > 0;)
        if (out->recent[k] && match_length(content + position, out->recent[k], length) == length)
            distance = out->recent[k];
    const size_t start = match_start(content, position, distance, out->covered);
    emit(out, start, position + length - start, distance);
}

/* Emits the matches on the cheapest way through a solved segment. The last may reach beyond it. */
HOT static t4_emitter follow_steps(const t4_segment *segment, t4_emitter out) {
    const size_t start = segment->start, room = out.chunk->end - start;
    const size_t count = min_size(segment->count, room - MIN_MATCH + 1);
    /* With a byte for each step and 0 for a literal, one word skips up to eight literals. */
    uint8_t edges[SEGMENT_BYTES + 8];
    for (size_t i = 0; i < count; i++) edges[i] = (uint8_t)(LITERAL_EDGE - segment->steps[i].edge);
    memset(edges + count, 1, 8);

    for (size_t i = max_size(out.covered, start) - start; i < count;) {
        const uint64_t ahead = load64(edges + i);
        if (!ahead) {
            i += 8;
            continue;
        }
        const unsigned skipped_bits = (unsigned)__builtin_ctzll(ahead) & 56;
        i += skipped_bits / 8;
        if (i >= count) break;

        const size_t edge = LITERAL_EDGE - (ahead >> skipped_bits & 0xFF), length = SHORT_MATCH - edge;
        if (edge == LONG_EDGE) {
            emit_grown(&out, start + i, segment->long_distances[i]);
        } else if (length == SHORT_MATCH) {
            emit_grown(&out, start + i, short_distance(segment, i, length, 0));
        } else {
            emit(&out, start + i, min_size(length, room - i),
                 short_distance(segment, i, length, out.recent[1]));
        }
        i = out.covered - start;
    }
    return out;
}

void t4_parse_cheapest(t4_path_parser *parser, const t4_counts *expected, t4_tokens *chunk) {
    t4_segment *segment = &parser->segment;
    enum { MOSTLY_LONG_PERCENT = 45, SHORT_KEY_BYTES = 5, LONG_KEY_BYTES = 8 };
    const int has_pairs = t4_has_pairs(expected);
    const uint64_t key_mask = low_bytes(
        has_pairs || t4_long_percent(expected) >= MOSTLY_LONG_PERCENT ? LONG_KEY_BYTES : SHORT_KEY_BYTES);
    t4_set_prices(&segment->prices, expected);
    t4_emitter out = begin(segment->content, chunk);
    for (size_t start = chunk->start; start + 4 <= chunk->end; start += SEGMENT_BYTES) {
        segment->start = start;
        segment->count = min_size(SEGMENT_BYTES, (chunk->end - start) / 4 * 4);
        if (out.covered >= start + segment->count) continue;
        /* A match that overhangs the segment saves the next one about four bits a byte. */
        for (size_t past = 0; past < N_EDGES; past++)
            segment->steps[segment->count + past].cost = (uint16_t)((N_EDGES - past) * 4 * BIT);
        find_candidates(parser, key_mask);
        if (has_pairs) find_pairs(parser);
        parser->solve(segment);
        out = follow_steps(segment, out);
    }
    finish(out);
}
