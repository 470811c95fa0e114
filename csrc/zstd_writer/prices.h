/* From the counts of symbols to what they cost. All of it is in integers, so that CPUs agree. */
#pragma once

#include "tokens.h"

/* Prices are in quarters of a bit. Matches are priced up to LONG_MATCH bytes, and longer ones like that. */
enum { BIT = 4, NO_PRICE = 0xFF, N_OFFSET_CODES = 32, SHORT_MATCH = 8, LONG_MATCH = 16 };

typedef struct {
    uint8_t literals[256];
    uint8_t distances[N_OFFSET_CODES]; /* by offset code */
    int16_t lengths[LONG_MATCH + 1];
    /* The code for a sequence's number of literals, spread over its tokens. */
    int16_t match_after_match, literal_after_match, match_after_literal, literal_after_literal;
} t4_prices;

void t4_add_counts(t4_counts *sum, const t4_counts *a, const t4_counts *b);

/* Halves `counts` and adds the `latest`, so that recent chunks weigh most. */
void t4_update_counts(t4_counts *counts, const t4_counts *latest);

/* About what a block with these counts costs in bits, less the extra bits of its sequences. */
size_t t4_estimate_bits(const t4_counts *counts);

/* Counts to start from where nothing has been parsed yet. */
void t4_guess_counts(t4_counts *counts, const uint8_t *bytes, size_t n_bytes);

void t4_set_prices(t4_prices *prices, const t4_counts *counts);
