#include "tables.h"

#define MAX_WEIGHT_CODE 47

/* Counts are stored as codes, two to an octave. */
static uint64_t weight_of(uint32_t code) {
    return code < 4 ? code : (uint64_t)(2 + code % 2) << (code / 2 - 1);
}

static uint32_t code_of(uint32_t count) {
    uint32_t code = 0;
    while (code < MAX_WEIGHT_CODE && weight_of(code) + weight_of(code + 1) < 2 * (uint64_t)count) code++;
    return code;
}

/* Returns the number of tokens, and gives each its code. */
static uint32_t code_weights(Bits *bits, const uint32_t *counts, uint32_t *codes) {
    uint32_t n_tokens = 0;
    for (uint32_t token = 0; is_writing(bits) && token < N_TOKENS; token++)
        if ((codes[token] = code_of(counts[token]))) n_tokens = token + 1;
    n_tokens = t4_code_count(bits, n_tokens, 0, N_TOKENS);
    for (uint32_t token = 0, code = 0; token < n_tokens; codes[token++] = code) {
        code += unfold(t4_code_golomb(bits, fold(codes[token] - code), token ? 1 : 4));
        bits->has_failed |= code > MAX_WEIGHT_CODE;
    }
    return bits->has_failed ? 0 : n_tokens;
}

/* Each token with a weight gets one slot and its part of the rest. What is left goes to the heaviest. */
static void share_slots(const uint32_t *codes, uint32_t n_tokens, uint32_t *n_slots) {
    uint64_t total = 0;
    uint32_t n_spare = N_SLOTS, n_left = N_SLOTS, heaviest = 0;
    for (uint32_t token = 0; token < n_tokens; token++) {
        total += weight_of(codes[token]);
        n_spare -= codes[token] != 0;
        heaviest = codes[token] > codes[heaviest] ? token : heaviest;
    }
    for (uint32_t token = 0; token < n_tokens; token++) {
        n_slots[token] = codes[token] ? 1 + (uint32_t)(weight_of(codes[token]) * n_spare / total) : 0;
        n_left -= n_slots[token];
    }
    n_slots[heaviest] += n_left;
}

/* May fill up to 15 more, which the next token or table puts right. */
static void fill_slots(uint32_t *slots, uint32_t entry, uint32_t n_slots) {
    typedef uint32_t Four __attribute__((vector_size(16)));
    Four four = (Four){0, 1, 2, 3} + entry;
    for (uint32_t i = 0; i < n_slots; i += 16)
        for (int j = 0; j < 16; j += 4, four += 4) memcpy(slots + i + j, &four, sizeof four);
}

/* To six digits, and the same on every machine. */
static double log2_of(double value) {
    const uint32_t bits = bits_of_float((float)value), whole = (bits + 0x4AFB0D) >> 23;
    const double near_one = float_of(bits - ((whole - 127) << 23)), t = (near_one - 1) / (near_one + 1);
    return whole - 127. + 2.885390082 * t * (1 + t * t * (1. / 3 + t * t * (1. / 5 + t * t / 7)));
}

/* The bits of the tokens with these counts and of their table, roughly. */
static double price_of(const uint32_t *counts) {
    double total = 0, bits = 0, table_bits = 0;
    for (uint32_t token = 0; token < N_TOKENS; token++) {
        if (!counts[token]) continue;
        total += counts[token];
        bits -= counts[token] * log2_of(counts[token]);
        table_bits = 12 + 3.3 * token;
    }
    return total > 0 ? bits + total * log2_of(total) + table_bits : 0;
}

/* Lets a context share the table of the one before where that is cheaper. The first of them gets all the
 * counts. */
static void merge_contexts(uint32_t *counts, unsigned n_contexts, uint8_t *is_shared) {
    uint32_t *first = counts + N_TOKENS;
    double price = price_of(first);
    for (unsigned context = 2; context < n_contexts; context++) {
        uint32_t *own = counts + context * N_TOKENS, both[N_TOKENS];
        for (uint32_t token = 0; token < N_TOKENS; token++) both[token] = first[token] + own[token];
        const double own_price = price_of(own), joint_price = price_of(both);
        if ((is_shared[context] = joint_price <= price + own_price))
            memcpy(first, both, sizeof both), price = joint_price;
        else first = own, price = own_price;
    }
}

void t4_code_tables(Bits *bits, Tables *tables, unsigned n_contexts) {
    uint8_t is_shared[MAX_CONTEXTS] = {0};
    uint32_t n_slots[N_TOKENS];
    if (is_writing(bits)) merge_contexts(tables->of_token, n_contexts, is_shared);
    for (unsigned context = 0; context < n_contexts; context++) {
        uint32_t *of_token = tables->of_token + context * N_TOKENS;
        if (context == IDLE || !t4_code_bits(bits, is_shared[context], 1)) {
            uint32_t codes[N_TOKENS] = {0};
            memset(n_slots, 0, sizeof n_slots);
            share_slots(codes, context == IDLE ? 0 : code_weights(bits, of_token, codes), n_slots);
        }
        for (uint32_t token = 0, first = 0; first < N_SLOTS; first += n_slots[token++]) {
            uint32_t entry = n_slots[token] << ENTRY_COUNT_SHIFT;
            uint32_t meaning = token < PLAIN_TOKENS ? token << 5 : (2 + token % 2) << 5 | (token / 2 - 5);
            if (is_writing(bits)) of_token[token] = entry | first;
            else
                fill_slots(tables->of_slot + context * N_SLOTS + first, meaning << ENTRY_N_BITS_SHIFT | entry,
                           n_slots[token]);
        }
    }
}
