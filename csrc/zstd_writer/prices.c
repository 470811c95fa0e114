/* Estimating the bits that symbols and blocks will take, from how often the symbols occur. */
#include "prices.h"

enum { ONE = 4096 }; /* logarithms have twelve binary places */

/* A pack is read more often than written, so what is slow to read has to save this much more: any match,
 * one from at most four bytes back, which zstd copies byte by byte, and a block with its tables. */
enum { MATCH_TOLL = 5 * ONE / 4, OVERLAP_TOLL = 3 * ONE, BLOCK_TOLL_BITS = 64 };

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
    return HEADER_BITS + BLOCK_TOLL_BITS + bits;
}

void t4_guess_counts(t4_counts *counts, const uint8_t *bytes, size_t n_bytes) {
    memset(counts, 0, sizeof *counts);
    for (size_t i = 0; i < n_bytes; i += 4) counts->literals[bytes[i]]++;
    const uint32_t commonest = (uint32_t)(n_bytes / 8);
    for (uint32_t code = 0; code < 32; code++) {
        counts->codes[MATCH_LENGTH][code] = commonest / ((code + 1) * (code + 1));
        counts->codes[OFFSET][code] = commonest / (code < 16 ? 8 : 32);
    }
}

uint32_t t4_long_percent(const t4_counts *counts) {
    const uint32_t *by_length = counts->codes[MATCH_LENGTH], n_matches = total_of(by_length, N_CODES);
    return 100 * (n_matches - total_of(by_length, SHORT_MATCH - MIN_MATCH)) / (n_matches + 1);
}

int t4_has_pairs(const t4_counts *counts) {
    return counts->codes[MATCH_LENGTH][4 - MIN_MATCH] > counts->codes[MATCH_LENGTH][3 - MIN_MATCH];
}

/* The bits that each symbol takes. The limit lets the parser choose a symbol that has not occurred yet. */
static void symbol_bits(int32_t *bits, const uint32_t *counts, size_t n, int32_t max_bits) {
    const int32_t log_total = fine_log2(4 * total_of(counts, n) + (uint32_t)n);
    for (size_t i = 0; i < n; i++)
        bits[i] = clamp(log_total - fine_log2(4 * counts[i] + 1), 0, max_bits * ONE);
}

static uint16_t price_of(int32_t bits) { return (uint16_t)((bits * BIT + ONE / 2) / ONE); }

HOT void t4_set_prices(t4_prices *prices, const t4_counts *counts) {
    enum { MAX_CODE_BITS = 8, MAX_LITERAL_BITS = 9, MAX_FLAG_BITS = 2 };

    /* Literal lengths cost about as much as a flag on each token that says literal or match. */
    const uint32_t n_literals = total_of(counts->literals, 256) + 1;
    const uint32_t n_matches = total_of(counts->codes[MATCH_LENGTH], N_CODES) + 1;
    const int32_t log_tokens = fine_log2(n_literals + n_matches);
    const int32_t per_literal = log_tokens - fine_log2(n_literals);
    const int32_t per_match = clamp(log_tokens - fine_log2(n_matches), 0, MAX_FLAG_BITS * ONE) + MATCH_TOLL;

    int32_t bits[256];
    symbol_bits(bits, counts->codes[OFFSET], N_CODES, MAX_CODE_BITS);
    bits[2] += OVERLAP_TOLL;
    memset(prices->distances, NO_PRICE, sizeof prices->distances);
    for (int32_t code = 2; code < WINDOW_LOG; code++)
        prices->distances[code] = (uint8_t)price_of(bits[code] + code * ONE);

    symbol_bits(bits, counts->codes[MATCH_LENGTH], N_CODES, MAX_CODE_BITS);
    for (size_t code = 0; code < N_CODES; code++)
        prices->lengths[code] = price_of(bits[code] + t4_extra_bits[MATCH_LENGTH][code] * ONE + per_match);

    uint16_t edges[N_EDGES] = {[LONG_EDGE] = UNREACHABLE};
    for (size_t length = MIN_MATCH; length <= SHORT_MATCH; length++)
        edges[SHORT_MATCH - length] = prices->lengths[length - MIN_MATCH];

    symbol_bits(bits, counts->literals, 256, MAX_LITERAL_BITS);
    for (size_t byte = 0; byte < 256; byte++) {
        const uint16_t price =
            price_of(clamp(bits[byte], ONE, INT32_MAX) + per_literal); /* no code is below 1 bit */
        memcpy(prices->edges[byte], edges, sizeof edges);
        prices->edges[byte][LITERAL_EDGE] = (uint16_t)min_size(price, MAX_LITERAL_PRICE);
    }
}
