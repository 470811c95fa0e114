/* What the parser hands to the block writer: literals, sequences, and how often each symbol occurs.
 * The terms are those of the zstd format, RFC 8878. */
#pragma once

#include "../bytes.h"
#include "../cpu.h"

enum { MIN_MATCH = 3, WINDOW_LOG = 23, MAX_BLOCK_BYTES = 128 << 10 };

/* A sequence has three fields. Each is written as a code and some extra bits. */
enum { LITERAL_LENGTH, OFFSET, MATCH_LENGTH, N_FIELDS };
enum { N_CODES = 56 }; /* enough for each field */

typedef struct {
    uint32_t values[N_FIELDS]; /* a match length is less MIN_MATCH; an offset is the distance + 3 */
    uint8_t codes[N_FIELDS];
} t4_sequence;

typedef struct {
    uint32_t literals[256], codes[N_FIELDS][N_CODES];
} t4_counts;

/* The extra bits of each length code, and the code of each short length. An offset code is its own
 * number of extra bits. */
extern const uint8_t t4_extra_bits[N_FIELDS][N_CODES];
extern const uint8_t t4_literal_length_codes[64], t4_match_length_codes[128];

static inline uint8_t literal_length_code(uint32_t value) {
    return value < 64 ? t4_literal_length_codes[value] : (uint8_t)(high_bit(value) + 19);
}

static inline uint8_t match_length_code(uint32_t value) {
    return value < 128 ? t4_match_length_codes[value] : (uint8_t)(high_bit(value) + 36);
}

/* The tokens that stand for the content from `start` to `end`. */
typedef struct {
    size_t start, end;
    t4_sequence *sequences;
    uint8_t *literals; /* those of each sequence in turn, then those after the last */
    size_t n_sequences, n_literals, n_last_literals;
    t4_counts counts;
} t4_tokens;
