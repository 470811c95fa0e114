/* Estimating the bits that symbols and blocks will take, from how often the symbols occur. */
#include "prices.h"

enum { ONE = 4096 }; /* logarithms have twelve binary places */

/* A pack is read more often than written, so what is slow to read has to save this much more: any match,
 * and one from at most four bytes back, which zstd copies byte by byte. */
enum { MATCH_TOLL = ONE / 2, OVERLAP_TOLL = ONE };

/* log2 to within 0.002: a float's exponent, and a cubic in its mantissa. `value` is below 2^24. */
static inline int32_t fine_log2(uint32_t value) {
    const int32_t bits = (int32_t)(bits_of_float((float)(int32_t)value) >> 11), fraction = bits & (ONE - 1);
    return bits - 127 * ONE + ((fraction * (ONE - fraction) >> 12) * (1731 - (fraction * 641 >> 12)) >> 12);
}

static int32_t clamp(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

static uint32_t total_of(const uint32_t *counts, size_t n) {
    uint32_t total = 0;
    for (size_t i = 0; i < n; i++) total += counts[i];
    return total;
}

void t4_add_counts(t4_counts *sum, const t4_counts *a, const t4_counts *b) {
    for (size_t i = 0; i < 256; i++) sum->literals[i] = a->literals[i] + b->literals[i];
    for (size_t field = 0; field < N_FIELDS; field++)
        for (size_t i = 0; i < N_CODES; i++) sum->codes[field][i] = a->codes[field][i] + b->codes[field][i];
}

void t4_update_counts(t4_counts *counts, const t4_counts *latest) {
    for (size_t i = 0; i < 256; i++) counts->literals[i] = counts->literals[i] / 2 + latest->literals[i];
    for (size_t field = 0; field < N_FIELDS; field++)
        for (size_t i = 0; i < N_CODES; i++)
            counts->codes[field][i] = counts->codes[field][i] / 2 + latest->codes[field][i];
}

/* The entropy of the symbols, and a table that gives each one in use. */
static size_t coded_bits(const uint32_t *counts, size_t n, uint32_t bits_per_entry) {
    const int32_t log_total = fine_log2(total_of(counts, n));
    uint32_t scaled_bits = 0, entries = 0; /* at most 2^17 symbols of 8 bits */
    for (size_t i = 0; i < n; i++) {
        scaled_bits += counts[i] * (uint32_t)(log_total - fine_log2(counts[i])) / 4;
        entries += counts[i] != 0;
    }
    return scaled_bits / (ONE / 4) + entries * bits_per_entry;
}

HOT size_t t4_estimate_bits(const t4_counts *counts) {
    enum { HEADER_BITS = 80, HUFFMAN_BITS = 160, HUFFMAN_ENTRY_BITS = 2, FSE_ENTRY_BITS = 5 };
    const size_t raw_bits = 8 * (size_t)total_of(counts->literals, 256);
    size_t bits = min_size(raw_bits, HUFFMAN_BITS + coded_bits(counts->literals, 256, HUFFMAN_ENTRY_BITS));
    for (size_t field = 0; field < N_FIELDS; field++)
        bits += coded_bits(counts->codes[field], N_CODES, FSE_ENTRY_BITS);
    return HEADER_BITS + bits;
}

void t4_guess_counts(t4_counts *counts, const uint8_t *bytes, size_t n_bytes) {
    memset(counts, 0, sizeof *counts);
    for (size_t i = 0; i < n_bytes; i += 4) counts->literals[bytes[i]]++;
    const uint32_t commonest = (uint32_t)(n_bytes / 8);
    counts->codes[LITERAL_LENGTH][0] = commonest;
    counts->codes[LITERAL_LENGTH][1] = commonest / 2;
    for (uint32_t code = 0; code < 32; code++) {
        counts->codes[MATCH_LENGTH][code] = commonest / ((code + 1) * (code + 1));
        counts->codes[OFFSET][code] = commonest / (code < 16 ? 8 : 32);
    }
}

/* The bits that each symbol takes. The limit lets the parser choose a symbol that has not occurred yet. */
static void symbol_bits(int32_t *bits, const uint32_t *counts, size_t n, int32_t max_bits) {
    const int32_t log_total = fine_log2(4 * total_of(counts, n) + (uint32_t)n);
    for (size_t i = 0; i < n; i++)
        bits[i] = clamp(log_total - fine_log2(4 * counts[i] + 1), 0, max_bits * ONE);
}

static uint8_t price_of(int32_t bits) { return (uint8_t)((bits * BIT + ONE / 2) / ONE); }

/* The price of a choice that was made `count` times and not made `other_count` times. */
static uint8_t price_of_choice(uint32_t count, uint32_t other_count) {
    enum { MAX_CHOICE_BITS = 3 };
    return price_of(
        clamp(fine_log2(count + other_count + 2) - fine_log2(count + 1), 0, MAX_CHOICE_BITS * ONE));
}

HOT void t4_set_prices(t4_prices *prices, const t4_counts *counts) {
    enum { MAX_CODE_BITS = 8, MAX_LITERAL_BITS = 8 }; /* a block can always store its literals raw */

    /* The code for a number of literals costs about as much as telling for each token which kind it is. */
    const uint32_t n_adjacent = counts->codes[LITERAL_LENGTH][0];
    const uint32_t n_gaps = total_of(counts->codes[LITERAL_LENGTH], N_CODES) - n_adjacent;
    const uint32_t n_further = (uint32_t)max_size(total_of(counts->literals, 256), n_gaps) - n_gaps;
    prices->match_after_match = price_of_choice(n_adjacent, n_gaps);
    prices->literal_after_match = price_of_choice(n_gaps, n_adjacent);
    prices->match_after_literal = price_of_choice(n_gaps, n_further);
    prices->literal_after_literal = price_of_choice(n_further, n_gaps);

    int32_t bits[256];
    symbol_bits(bits, counts->codes[OFFSET], N_CODES, MAX_CODE_BITS);
    bits[2] += OVERLAP_TOLL;
    memset(prices->distances, NO_PRICE, sizeof prices->distances);
    for (int32_t code = 2; code < WINDOW_LOG; code++)
        prices->distances[code] = price_of(bits[code] + code * ONE);

    symbol_bits(bits, counts->codes[MATCH_LENGTH], N_CODES, MAX_CODE_BITS);
    for (size_t length = MIN_MATCH; length <= LONG_MATCH; length++)
        prices->lengths[length] = price_of(bits[length - MIN_MATCH] + MATCH_TOLL);
    /* The longest match that a solver sees usually goes on. */
    prices->lengths[LONG_MATCH] -= (int16_t)clamp(prices->lengths[LONG_MATCH], 0, 2 * BIT);

    symbol_bits(bits, counts->literals, 256, MAX_LITERAL_BITS);
    for (size_t byte = 0; byte < 256; byte++)
        prices->literals[byte] = price_of(clamp(bits[byte], ONE, INT32_MAX)); /* no code is below 1 bit */
}
