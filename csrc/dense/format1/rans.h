/* The entropy coder of the dense codec: numbers in contexts, by rANS with one stored table per context.
 *
 * A model calls code_number() with `decoding` as a constant, so that one text serves both directions.
 * Encoding only records tokens, since the tables come first and rANS runs backwards.
 */
#pragma once

#include <stddef.h>

#include "geometry.h"

#define N_CONTEXTS 128
#define N_TOKENS 72
#define N_LANES 4 /* rANS states, so that the CPU can work on several numbers at once */
#define PLAIN_TOKENS 16
#define SLOT_BITS 11
#define MAX_TAIL_BITS 16
#define STATE_FLOOR ((uint64_t)1 << 31)
#define STREAM_SLACK 8 /* bytes that writing a bit may touch beyond it */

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
    uint16_t tail;
    uint16_t lane : 2, context : 7, token : 7;
} Record;

typedef struct {
    Tables *tables;
    uint64_t bit_count;
    /* Encoding */
    Record *first_record, *next_record;
    uint8_t *bits_out;
    uint64_t pending_bits;
    /* Decoding */
    const uint8_t *bits_in, *word, *words_end;
    uint64_t bit_limit, states[N_LANES];
} Coder;

/* `records` has room for every number, and `bits` for all plain bits plus STREAM_SLACK. */
Coder t4_start_encoding(Tables *tables, Record *records, uint8_t *bits);

/* Writes the stream from `out` on and returns its end, or NULL if it would pass `limit`. */
uint8_t *t4_finish_encoding(Coder *coder, uint8_t *out, const uint8_t *limit);

/* Opens the stream at `in` and returns its end, or NULL if it is malformed or passes `limit`. */
const uint8_t *t4_start_decoding(Coder *coder, Tables *tables, const uint8_t *in, const uint8_t *limit);

/* Tells whether the stream was used up exactly. */
int t4_finish_decoding(const Coder *coder);

INLINE int bit_length(uint32_t value) { return 63 - __builtin_clzll((uint64_t)value << 1 | 1); }

/* Codes `count` bits as they are, at most 32. When encoding, `value` has no others set. */
INLINE uint32_t code_bits(Coder *coder, int decoding, uint32_t value, unsigned count) {
    uint64_t position = coder->bit_count, window;
    coder->bit_count += count;
    if (decoding) {
        position = position < coder->bit_limit ? position : coder->bit_limit;
        memcpy(&window, coder->bits_in + position / 8, sizeof window);
        return (uint32_t)(window >> position % 8 & (((uint64_t)1 << count) - 1));
    }
    window = coder->pending_bits | (uint64_t)value << position % 8;
    memcpy(coder->bits_out + position / 8, &window, sizeof window);
    coder->pending_bits = window >> ((position % 8 + count) & ~7u);
    return value;
}

/* How long the recent numbers of some kind were, in sixteenths of a bit. It chooses their context. */
typedef uint32_t Activity;

/* Codes `value` and updates `activity`, which may be NULL. */
INLINE uint32_t code_number(Coder *coder, int decoding, unsigned lane, unsigned context, uint32_t value,
                            Activity *activity) {
    const Tables *tables = coder->tables;
    unsigned token, tail;
    if (decoding) {
        uint64_t state = coder->states[lane];
        unsigned slot = state & ((1 << SLOT_BITS) - 1);
        token = tables->token_at[context][slot];
        Share share = tables->shares[context][token];
        state = share.n_slots * (state >> SLOT_BITS) + (slot - share.first_slot);
        tail = (unsigned)state & tables->tokens[token].tail_mask;
        state >>= tables->tokens[token].n_tail_bits;
        if (RARELY(state < STATE_FLOOR) && coder->word < coder->words_end) {
            uint32_t word;
            memcpy(&word, coder->word, sizeof word);
            coder->word += sizeof word;
            state = state << 32 | word;
        }
        coder->states[lane] = state;
    } else {
        int n_bits = bit_length(value | PLAIN_TOKENS) - 2;
        token = value < PLAIN_TOKENS ? value : 2 * (unsigned)n_bits + 8 + (value >> n_bits);
        tail = value & tables->tokens[token].tail_mask;
        *coder->next_record++ = (Record){(uint16_t)tail, lane & 3, context & 127, token & 127};
    }
    if (activity) *activity = (3 * *activity + tables->sizes[token]) / 4;
    uint32_t number = tables->tokens[token].least + tail;
    unsigned n_plain_bits = tables->tokens[token].n_plain_bits;
    if (RARELY(n_plain_bits))
        number += code_bits(coder, decoding, (value - number) >> MAX_TAIL_BITS, n_plain_bits)
                  << MAX_TAIL_BITS;
    return number;
}

INLINE uint32_t code_signed(Coder *coder, int decoding, unsigned lane, unsigned context, uint32_t value,
                            Activity *activity) {
    return unfold(code_number(coder, decoding, lane, context, fold(value), activity));
}

INLINE unsigned capped(unsigned value, unsigned count) { return value < count ? value : count - 1; }
