/* Planes to a zstd frame. Each plane is cut into chunks; a chunk is surveyed and parsed, and joins
 * the open block unless it is cheaper with codes of its own. docs/encoder.md gives the reasons. */
#include "../planes/plane_kernels.h"
#include "blocks.h"
#include "emitter.h"
#include "parsers.h"
#include "prices.h"
#include "survey.h"

enum { FIRST_CHUNK_BYTES = 1024 };

typedef struct {
    t4_path_parser paths; /* first, so that its vectors are aligned as well as the workspace is */
    const uint8_t *content;
    uint8_t *out;
    t4_tokens block;    /* not written yet; it ends where the next chunk starts */
    int block_is_noise; /* then it has no tokens */
    size_t block_bits;
    t4_counts expected;  /* the symbols of the last chunks with patterns, which price the next */
    size_t expected_end; /* the end of their plane; after it the prices are guessed anew */
    t4_survey survey;
    t4_run_parser runs;
    /* The tokens of the block, then those of a chunk that would fit into it. */
    t4_sequence sequences[MAX_BLOCK_BYTES / MIN_MATCH];
    uint8_t literals[MAX_BLOCK_BYTES + T4_PADDING_BYTES];
} encoder;

size_t t4_workspace_bytes(void) { return sizeof(encoder); }

size_t t4_compress_bound(size_t planes_bytes) {
    /* A block is never larger than its content, and only a plane or a repeat ends a short one. */
    const size_t max_blocks = planes_bytes / (FIRST_CHUNK_BYTES / 4) + 2 * 4 * T4_MAX_COLUMNS;
    return FRAME_HEADER_BYTES + planes_bytes + max_blocks * BLOCK_HEADER_BYTES + BLOCK_ROOM_BYTES;
}

static void open_block(encoder *e, size_t start) {
    e->block = (t4_tokens){.start = start, .end = start, .sequences = e->sequences, .literals = e->literals};
    e->block_is_noise = 0;
    e->block_bits = 0;
}

static void write_block(encoder *e, int is_last) {
    const t4_tokens *block = &e->block;
    const size_t n_bytes = block->end - block->start;
    if (n_bytes == 0 && !is_last) return;
    e->out = e->block_is_noise ? t4_put_raw_block(e->content + block->start, n_bytes, is_last, e->out)
                               : t4_put_block(e->content, block, is_last, e->out);
    open_block(e, block->end);
}

static void add_noise(encoder *e, size_t end) {
    if (!e->block_is_noise || end - e->block.start > MAX_BLOCK_BYTES) write_block(e, 0);
    e->block_is_noise = 1;
    e->block.end = end;
}

/* A chunk up to `end`, whose tokens will follow those of the block. */
static t4_tokens next_chunk(encoder *e, size_t end) {
    if (e->block_is_noise || end - e->block.start > MAX_BLOCK_BYTES) write_block(e, 0);
    const t4_tokens *block = &e->block;
    return (t4_tokens){.start = block->end,
                       .end = end,
                       .sequences = block->sequences + block->n_sequences,
                       .literals = block->literals + block->n_literals};
}

static void add_chunk(encoder *e, t4_tokens *chunk) {
    t4_tokens *block = &e->block;
    t4_counts together;
    t4_add_counts(&together, &block->counts, &chunk->counts);
    const size_t chunk_bits = t4_estimate_bits(&chunk->counts), together_bits = t4_estimate_bits(&together);
    if (together_bits > e->block_bits + chunk_bits) {
        write_block(e, 0);
        *block = *chunk;
        block->sequences = memmove(e->sequences, chunk->sequences, chunk->n_sequences * sizeof(t4_sequence));
        block->literals = memmove(e->literals, chunk->literals, chunk->n_literals);
        e->block_bits = chunk_bits;
        return;
    }
    if (chunk->n_sequences > 0) { /* its first sequence takes over the block's last literals */
        t4_sequence *first = chunk->sequences;
        together.codes[LITERAL_LENGTH][first->codes[LITERAL_LENGTH]]--;
        first->values[LITERAL_LENGTH] += (uint32_t)block->n_last_literals;
        first->codes[LITERAL_LENGTH] = literal_length_code(first->values[LITERAL_LENGTH]);
        together.codes[LITERAL_LENGTH][first->codes[LITERAL_LENGTH]]++;
        block->n_last_literals = 0;
    }
    block->end = chunk->end;
    block->n_sequences += chunk->n_sequences;
    block->n_literals += chunk->n_literals;
    block->n_last_literals += chunk->n_last_literals;
    block->counts = together;
    e->block_bits = together_bits;
}

static void encode_chunk(encoder *e, size_t start, size_t end, size_t plane_end) {
    const t4_texture texture = t4_texture_of(&e->survey, start, end);
    if (texture == NOISE) {
        add_noise(e, end);
        return;
    }
    t4_tokens chunk = next_chunk(e, end);
    if (texture == SKEWED) {
        finish(begin(e->content, &chunk));
    } else if (texture == RUNS) {
        t4_parse_runs(&e->runs, e->content, &chunk);
    } else {
        if (start >= e->expected_end) t4_guess_counts(&e->expected, e->content + start, end - start);
        t4_parse_cheapest(&e->paths, &e->expected, &chunk);
        t4_update_counts(&e->expected, &chunk.counts);
        e->expected_end = plane_end;
    }
    add_chunk(e, &chunk);
}

static void encode_repeat(encoder *e, t4_repeat repeat) {
    t4_tokens chunk = next_chunk(e, repeat.end);
    t4_emitter out = begin(e->content, &chunk);
    emit(&out, repeat.start, repeat.end - repeat.start, (uint32_t)repeat.distance);
    finish(out);
    add_chunk(e, &chunk);
}

/* The size of the next chunk of a plane. The first ones are small, so that guessed prices are soon
 * replaced by measured ones. Sizes are evened out, so that the last chunk is not tiny. */
static size_t chunk_bytes(size_t done, size_t left) {
    const size_t wanted = min_size(FIRST_CHUNK_BYTES + done, MAX_CHUNK_BYTES);
    return left <= wanted ? left : left / ((left + wanted - 1) / wanted) / N_LANES * N_LANES;
}

size_t t4_compress(t4_kernel kernel, const t4_shape *shape, uint8_t *planes, void *workspace, uint8_t *out) {
    const size_t n_points = shape->n_points;
    size_t n_bytes = 0;
    for (size_t column = 0; column < shape->n_columns; column++)
        n_bytes += planes_of(shape->dtypes[column]) * n_points;
    memset(planes + n_bytes, 0, T4_PADDING_BYTES);

    encoder *e = workspace;
    e->content = planes;
    e->out = t4_put_frame_header(n_bytes, out);
    e->expected_end = 0;
    t4_start_survey(&e->survey, planes, n_bytes);
    memset(&e->runs, 0, sizeof e->runs);
    t4_start_path_parser(&e->paths, kernel, planes, n_bytes);
    open_block(e, 0);

    for (size_t start = 0; start < n_bytes; start = e->block.end) {
        const size_t done = start % n_points, left = n_points - done; /* of this plane */
        if (done == 0 && !e->block_is_noise) write_block(e, 0);
        const size_t end = start + chunk_bytes(done, left);
        const t4_repeat repeat = t4_find_repeat(&e->survey, start, end);
        if (repeat.start > start) encode_chunk(e, start, repeat.start, start + left);
        if (repeat.end > repeat.start) encode_repeat(e, repeat);
    }
    write_block(e, 1);
    return (size_t)(put_bytes(e->out, t4_xxh64(planes, n_bytes), CHECKSUM_BYTES) - out);
}
