/* Appends tokens to a chunk. It is a value of its own, and inline, so that it can live in registers. */
#pragma once

#include "../t4core.h"
#include "tokens.h"

enum { QUICK_COPY_BYTES = 32 }; /* within T4_PADDING_BYTES */

typedef struct {
    const uint8_t *content;
    t4_tokens *chunk;
    t4_sequence *sequence;
    uint8_t *literal;
    size_t covered; /* the end of the last match */
    /* The last three distances, which have short codes. They start unknown, as 0, since the block
     * before this chunk may yet be stored raw, and then its matches do not count. */
    uint32_t recent[3];
} t4_emitter;

/* `chunk` has its start, its end and where its arrays begin, and is 0 otherwise. */
static inline t4_emitter begin(const uint8_t *content, t4_tokens *chunk) {
    return (t4_emitter){content, chunk, chunk->sequences, chunk->literals, chunk->start, {0, 0, 0}};
}

/* Like ?: for a condition of 0 or 1, but never compiled to a branch, which would often be mispredicted. */
static inline uint32_t pick(uint32_t condition, uint32_t then, uint32_t otherwise) {
    return otherwise ^ ((then ^ otherwise) & (0 - condition));
}

/* Adds a match, and the literals between the last one and `position`. */
static inline void emit(t4_emitter *out, size_t position, size_t length, uint32_t distance) {
    const uint32_t n_literals = (uint32_t)(position - out->covered), excess = (uint32_t)length - MIN_MATCH;
    memcpy(out->literal, out->content + out->covered, QUICK_COPY_BYTES); /* quicker than the exact size */
    if (n_literals > QUICK_COPY_BYTES) memcpy(out->literal, out->content + out->covered, n_literals);
    out->literal += n_literals;
    out->covered = position + length;

    /* Straight after a match its own distance has no short code. The other two move up by one, and the
     * third code stands for its distance less 1. */
    uint32_t *recent = out->recent;
    const uint32_t has_literals = n_literals != 0;
    const uint32_t is_first = has_literals & (distance == recent[0]), is_second = distance == recent[1];
    uint32_t offset = pick((distance == recent[0] - 1) & !has_literals, 3, distance + 3);
    offset = pick(distance == recent[2], 2 + has_literals, offset);
    offset = pick(is_second, 1 + has_literals, offset);
    offset = pick(is_first, 1, offset);
    recent[2] = pick(is_first | is_second, recent[2], recent[1]);
    recent[1] = pick(is_first, recent[1], recent[0]);
    recent[0] = distance;

    const t4_sequence sequence = {
        {n_literals, offset, excess},
        {literal_length_code(n_literals), (uint8_t)high_bit(offset), match_length_code(excess)}};
    *out->sequence++ = sequence;
    for (size_t field = 0; field < N_FIELDS; field++)
        out->chunk->counts.codes[field][sequence.codes[field]]++;
}

/* Adds the literals up to the chunk's end, and counts all its literals. */
static inline void finish(t4_emitter out) {
    t4_tokens *chunk = out.chunk;
    chunk->n_last_literals = chunk->end - out.covered;
    memcpy(out.literal, out.content + out.covered, chunk->n_last_literals);
    out.literal += chunk->n_last_literals;
    chunk->n_sequences = (size_t)(out.sequence - chunk->sequences);
    chunk->n_literals = (size_t)(out.literal - chunk->literals);

    for (const uint8_t *literal = chunk->literals; literal < out.literal; literal++)
        chunk->counts.literals[*literal]++;
}
