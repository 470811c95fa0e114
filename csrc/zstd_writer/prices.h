/* From the counts of symbols to what they cost. All of it is in integers, so that CPUs agree. */
#pragma once

#include "segment.h"

void t4_add_counts(t4_counts *sum, const t4_counts *a, const t4_counts *b);

/* About what a block with these counts costs in bits, less the extra bits of its sequences. */
size_t t4_estimate_bits(const t4_counts *counts);

/* Counts to start from where nothing has been parsed yet. */
void t4_guess_counts(t4_counts *counts, const uint8_t *bytes, size_t n_bytes);

/* How many matches in 100 have at least SHORT_MATCH bytes. */
uint32_t t4_long_percent(const t4_counts *counts);

/* Whether matches of four bytes outnumber those of three, as where each point comes twice. */
int t4_has_pairs(const t4_counts *counts);

void t4_set_prices(t4_prices *prices, const t4_counts *counts);
