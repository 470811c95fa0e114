/* zstd's two entropy codes, as far as a writer needs them (RFC 8878, section 4). */
#pragma once

#include "tokens.h"

/* A stream of bits, from the least significant up. It writes up to 8 bytes beyond its end. */
typedef struct {
    uint8_t *out;
    uint64_t pending;
    unsigned n_pending;
} t4_bits;

/* Up to 56 bits fit between two flushes. `value` has no others set. */
static inline void put_bits(t4_bits *bits, uint64_t value, unsigned n_bits) {
    bits->pending |= value << bits->n_pending;
    bits->n_pending += n_bits;
}

static inline void put_low_bits(t4_bits *bits, uint32_t value, unsigned n_bits) {
    put_bits(bits, value & ((1u << n_bits) - 1), n_bits);
}

static inline void flush_bits(t4_bits *bits) {
    put_bytes(bits->out, bits->pending, 8);
    bits->out += bits->n_pending / 8;
    bits->pending >>= bits->n_pending & 56;
    bits->n_pending %= 8;
}

/* Ends a stream that is read backwards, from its last set bit. */
static inline uint8_t *end_bits(t4_bits *bits) {
    put_bits(bits, 1, 1);
    flush_bits(bits);
    return bits->out + (bits->n_pending != 0);
}

/* A finite state entropy code. A state is from 2^log up to twice that. */
enum { FSE_MAX_LOG = 9 };
typedef struct {
    unsigned log; /* 0 if there is only one symbol, which then takes no bits */
    struct {
        uint32_t bits_bias; /* with the state added, its top half is the number of bits to write */
        int32_t first_state;
    } symbols[N_CODES];
    uint16_t states[1 << FSE_MAX_LOG];
} t4_fse;

/* Builds the code for N_CODES counts, not all 0. Writes its description and returns the end of that. */
uint8_t *t4_build_fse(t4_fse *code, const uint32_t *counts, unsigned max_log, uint8_t *out);

/* Symbols go in from the last to the first. The last one only chooses the state to start from. */
static inline uint32_t fse_start(const t4_fse *code, uint8_t symbol) {
    const uint32_t bias = code->symbols[symbol].bits_bias, n_bits = (bias + 0x8000) >> 16;
    return code->states[code->symbols[symbol].first_state + (int32_t)(((n_bits << 16) - bias) >> n_bits)];
}

static inline uint32_t fse_put(t4_bits *bits, const t4_fse *code, uint32_t state, uint8_t symbol) {
    const unsigned n_bits = (state + code->symbols[symbol].bits_bias) >> 16;
    put_low_bits(bits, state, n_bits);
    return code->states[code->symbols[symbol].first_state + (int32_t)(state >> n_bits)];
}

typedef struct {
    uint16_t words[256];
    uint8_t lengths[256];
} t4_huffman;

/* Builds the code for 256 counts. Writes its description and returns the end of that, or NULL if
 * the format cannot express it, as with fewer than two symbols. */
uint8_t *t4_build_huffman(t4_huffman *code, const uint32_t *counts, uint8_t *out);

/* Writes one stream and returns its end. */
uint8_t *t4_put_huffman(const t4_huffman *code, const uint8_t *symbols, size_t n_symbols, uint8_t *out);
