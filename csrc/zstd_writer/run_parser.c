/* The parser for content made of runs of equal bytes.
 * A run is a literal and a match at distance 1, unless a few runs in a row have been seen before. */
#include "emitter.h"
#include "parsers.h"

/* Rough prices, in bits. A far match also pays for the bits of its distance, and a run for being slow to
 * read. */
enum { LITERAL_BITS = 2, RUN_BITS = 13, FAR_MATCH_BITS = 8 };

/* Below, `run` points into a list of the positions where runs start, with more after the last. */
enum { RUNS_AHEAD = 3 };

/* A hash key from the bytes of three runs, and the lengths of the second and the third. */
static uint64_t key_of(const uint8_t *content, const uint32_t *run) {
    const uint64_t bytes = (uint64_t)(content[run[0]] | content[run[1]] << 8 | content[run[2]] << 16);
    return bytes | (uint64_t)(run[2] - run[1]) << 24 | (uint64_t)(run[3] - run[2]) << 40;
}

/* What the runs from `run` on would take without a match that covers them up to `end`. */
static size_t bits_without_match(const uint32_t *run, size_t end) {
    size_t bits = 0;
    for (; run[0] < end; run++) {
        const size_t length = run[1] - run[0];
        bits += run[1] > end ? LITERAL_BITS : length > MIN_MATCH ? RUN_BITS : LITERAL_BITS * length;
    }
    return bits;
}

static void emit_run(t4_emitter *out, const uint32_t *run) {
    const size_t start = max_size(out->covered, run[0] + 1);
    if (start + MIN_MATCH <= run[1]) emit(out, start, run[1] - start, 1);
}

/* Emits the rest of `run`, and the following runs too if `distance` has them for less. */
static void emit_from(t4_emitter *out, const uint32_t *run, uint32_t distance) {
    const uint8_t *content = out->content;
    const size_t start = max_size(out->covered, run[0]), next = run[1];
    const int is_possible = distance - 1 < min_size(run[0], 1 << WINDOW_LOG);
    const size_t end =
        next + (is_possible ? match_length(content + next, distance, out->chunk->end - next) : 0);
    if (end > run[2] && end >= next + MIN_MATCH) {
        const int has_this_run = match_length(content + start, distance, next - start) == next - start;
        if (bits_without_match(has_this_run ? run : run + 1, end) > FAR_MATCH_BITS + high_bit(distance)) {
            if (!has_this_run) emit_run(out, run);
            const size_t position = has_this_run ? start : next;
            emit(out, position, end - position, distance);
            return;
        }
    }
    emit_run(out, run);
}

/* One bit for each of 64 bytes, set where it differs from the next. */
static uint64_t run_ends(const uint8_t *bytes) {
    uint64_t ends = 0;
    for (size_t i = 0; i < 64; i += 8) ends |= (uint64_t)differing_bytes(bytes + i, bytes + i + 1) << i;
    return ends;
}

HOT void t4_parse_runs(t4_run_parser *parser, const uint8_t *content, t4_tokens *chunk) {
    uint32_t starts[MAX_CHUNK_BYTES + RUNS_AHEAD];
    size_t n_runs = 1, position = starts[0] = (uint32_t)chunk->start;
    for (; position + 64 < chunk->end; position += 64)
        for (uint64_t ends = run_ends(content + position); ends; ends &= ends - 1)
            starts[n_runs++] = (uint32_t)position + (uint32_t)__builtin_ctzll(ends) + 1;
    while (++position < chunk->end)
        if (content[position] != content[position - 1]) starts[n_runs++] = (uint32_t)position;
    for (size_t i = 0; i < RUNS_AHEAD; i++) starts[n_runs + i] = (uint32_t)chunk->end;

    t4_emitter out = begin(content, chunk);
    for (const uint32_t *run = starts; run < starts + n_runs; run++) {
        uint32_t *last_seen = &parser->last_seen[hash(key_of(content, run), RUN_HASH_BITS)];
        if (run[1] > out.covered) emit_from(&out, run, run[1] - *last_seen);
        *last_seen = run[1];
    }
    finish(out);
}
