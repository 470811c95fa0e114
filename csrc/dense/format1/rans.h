/* The entropy coder of format 1: numbers in contexts, by rANS with one stored table per context. */
#pragma once

#include <stddef.h>

#include "../geometry.h"

#define N_CONTEXTS 128
#define N_TOKENS 72
#define N_LANES 4 /* rANS states, so that the CPU can work on several numbers at once */
#define PLAIN_TOKENS 16
#define SLOT_BITS 11
#define MAX_TAIL_BITS 16
#define STATE_FLOOR ((uint64_t)1 << 31)

/* The slots that a token has in a context. */
typedef struct {
    uint16_t first_slot, n_slots;
} Share;

/* A token stands for the numbers from `least` on that differ in their last bits. Up to MAX_TAIL_BITS of
 * those are its tail, and follow it in the rANS state. Any above them are plain bits. */
typedef struct {
    uint32_t least;
    uint16_t tail_mask;
    uint8_t n_tail_bits, n_plain_bits;
} Token;

typedef struct {
    Share shares[N_CONTEXTS][N_TOKENS];
    uint8_t token_at[N_CONTEXTS][1 << SLOT_BITS];
    Token tokens[N_TOKENS];
    uint16_t sizes[N_TOKENS]; /* of a token's numbers, in sixteenths of a bit */
} Tables;

typedef struct {
    Tables *tables;
    uint64_t bit_count;
    const uint8_t *bits_in, *word, *words_end;
    uint64_t bit_limit, states[N_LANES];
} Coder;

/* Opens the stream at `in` and returns its end, or NULL if it is malformed or passes `limit`. */
const uint8_t *t4_start_decoding(Coder *coder, Tables *tables, const uint8_t *in, const uint8_t *limit);

/* Tells whether the stream was used up exactly. */
int t4_finish_decoding(const Coder *coder);

INLINE int bit_length(uint32_t value) { return 63 - __builtin_clzll((uint64_t)value << 1 | 1); }

/* Reads `count` bits as they are, at most 32. */
INLINE uint32_t read_bits(Coder *coder, unsigned count) {
    uint64_t position = coder->bit_count < coder->bit_limit ? coder->bit_count : coder->bit_limit;
    coder->bit_count += count;
    return (uint32_t)(load64(coder->bits_in + position / 8) >> position % 8 & (((uint64_t)1 << count) - 1));
}

/* How long the recent numbers of some kind were, in sixteenths of a bit. It chooses their context. */
typedef uint32_t Activity;

/* Also updates `activity`, which may be NULL. */
INLINE uint32_t read_number(Coder *coder, unsigned lane, unsigned context, Activity *activity) {
    const Tables *tables = coder->tables;
    uint64_t state = coder->states[lane];
    unsigned slot = state & ((1 << SLOT_BITS) - 1), token = tables->token_at[context][slot];
    Share share = tables->shares[context][token];
    state = share.n_slots * (state >> SLOT_BITS) + (slot - share.first_slot);
    uint32_t number = tables->tokens[token].least + ((unsigned)state & tables->tokens[token].tail_mask);
    state >>= tables->tokens[token].n_tail_bits;
    if (RARELY(state < STATE_FLOOR) && coder->word < coder->words_end) {
        state = state << 32 | load32(coder->word);
        coder->word += 4;
    }
    coder->states[lane] = state;
    if (activity) *activity = (3 * *activity + tables->sizes[token]) / 4;
    unsigned n_plain_bits = tables->tokens[token].n_plain_bits;
    if (RARELY(n_plain_bits)) number += read_bits(coder, n_plain_bits) << MAX_TAIL_BITS;
    return number;
}

INLINE uint32_t read_signed(Coder *coder, unsigned lane, unsigned context, Activity *activity) {
    return unfold(read_number(coder, lane, context, activity));
}

INLINE unsigned capped(unsigned value, unsigned count) { return value < count ? value : count - 1; }
