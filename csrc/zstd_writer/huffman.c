/* Building, describing and writing the Huffman code of literals (RFC 8878, section 4.2). */
#include "entropy_codes.h"

enum { MAX_LENGTH = 11, MAX_WEIGHTS_LOG = 6, MAX_PLAIN_WEIGHTS = 128 };

/* Lists the symbols in use, rarest first, and returns their number. Counts are below 2^18. */
static size_t sort_symbols(uint8_t *sorted, const uint32_t *counts) {
    enum { DIGIT_BITS = 6, N_DIGITS = 1 << DIGIT_BITS };
    size_t n = 0;
    uint32_t all_bits = 0;
    for (size_t s = 0; s < 256; s++) {
        sorted[n] = (uint8_t)s;
        n += counts[s] != 0;
        all_bits |= counts[s];
    }
    for (unsigned shift = 0; all_bits >> shift; shift += DIGIT_BITS) {
        uint8_t before[256];
        uint16_t next[N_DIGITS + 1] = {0};
        memcpy(before, sorted, n);
        for (size_t i = 0; i < n; i++) next[(counts[before[i]] >> shift) % N_DIGITS + 1]++;
        for (size_t digit = 1; digit < N_DIGITS; digit++) next[digit] += next[digit - 1];
        for (size_t i = 0; i < n; i++) sorted[next[(counts[before[i]] >> shift) % N_DIGITS]++] = before[i];
    }
    return n;
}

/* Huffman's construction, with every count raised to `floor`. Returns the greatest length. */
static unsigned find_lengths(uint8_t *lengths, const uint8_t *sorted, size_t n, const uint32_t *counts,
                             uint32_t floor) {
    /* The leaves, a stop, then the inner nodes, which come about in order of weight too. */
    uint32_t weights[2 * 256];
    uint16_t parents[2 * 256];
    uint8_t depths[2 * 256];
    const size_t root = 2 * n - 1;
    for (size_t i = 0; i < n; i++) weights[i] = (uint32_t)max_size(counts[sorted[i]], floor);
    weights[n] = UINT32_MAX;
    for (size_t leaf = 0, inner = n + 1, node = n + 1; node <= root; node++) {
        uint32_t sum = 0;
        weights[node] = UINT32_MAX;
        for (int side = 0; side < 2; side++) {
            const size_t is_leaf = weights[leaf] <= weights[inner], child = is_leaf ? leaf : inner;
            leaf += is_leaf, inner += !is_leaf;
            sum += weights[child];
            parents[child] = (uint16_t)node;
        }
        weights[node] = sum;
    }
    depths[root] = 0;
    for (size_t node = root - 1; node > n; node--) depths[node] = depths[parents[node]] + 1;
    for (size_t i = 0; i < n; i++) lengths[sorted[i]] = depths[parents[i]] + 1;
    return lengths[sorted[0]];
}

/* Weights, coded with two states in turn. Returns NULL where that is not possible. */
static uint8_t *put_coded_weights(const uint8_t *weights, size_t n, uint8_t *out) {
    uint32_t counts[N_CODES] = {0}, states[2];
    for (size_t i = 0; i < n; i++) counts[weights[i]]++;
    t4_fse code;
    t4_bits bits = {t4_build_fse(&code, counts, MAX_WEIGHTS_LOG, out + 1), 0, 0};
    if (code.log == 0) return NULL;
    for (size_t i = n; i-- > 0; flush_bits(&bits))
        states[i % 2] =
            i + 2 >= n ? fse_start(&code, weights[i]) : fse_put(&bits, &code, states[i % 2], weights[i]);
    put_low_bits(&bits, states[1], code.log);
    put_low_bits(&bits, states[0], code.log);
    uint8_t *end = end_bits(&bits);
    *out = (uint8_t)(end - out - 1);
    return end - out <= 128 ? end : NULL;
}

static uint8_t *describe(const uint8_t *lengths, unsigned max_length, uint8_t *out) {
    uint8_t weights[256];
    size_t n = 0; /* the weight of the last symbol in use follows from the others */
    for (size_t s = 0; s < 256; s++) {
        weights[s] = lengths[s] ? (uint8_t)(max_length + 1 - lengths[s]) : 0;
        if (lengths[s]) n = s;
    }
    uint8_t *coded_end = put_coded_weights(weights, n, out);
    if (n > MAX_PLAIN_WEIGHTS || (coded_end && coded_end <= out + n / 2)) return coded_end;
    weights[n] = 0;
    *out++ = (uint8_t)(127 + n);
    for (size_t s = 0; s < n; s += 2) *out++ = (uint8_t)(weights[s] << 4 | weights[s + 1]);
    return out;
}

uint8_t *t4_build_huffman(t4_huffman *code, const uint32_t *counts, uint8_t *out) {
    uint8_t sorted[256];
    const size_t n = sort_symbols(sorted, counts);
    if (n < 2) return NULL;

    /* Raising the counts of the rarest symbols keeps their code words within MAX_LENGTH. */
    uint32_t floor = 0;
    for (size_t s = 0; s < 256; s++) floor += counts[s];
    floor >>= MAX_LENGTH;
    unsigned max_length;
    memset(code->lengths, 0, sizeof code->lengths);
    while ((max_length = find_lengths(code->lengths, sorted, n, counts, floor)) > MAX_LENGTH)
        floor += floor / 2 + 1;

    /* Words count up from the longest, and by symbol within one length. */
    uint16_t n_words[MAX_LENGTH + 1] = {0}, next[MAX_LENGTH + 1] = {0};
    for (size_t s = 0; s < 256; s++) n_words[code->lengths[s]]++;
    for (unsigned length = max_length; length > 1; length--)
        next[length - 1] = (uint16_t)((next[length] + n_words[length]) / 2);
    for (size_t s = 0; s < 256; s++) code->words[s] = next[code->lengths[s]]++;
    return describe(code->lengths, max_length, out);
}

HOT uint8_t *t4_put_huffman(const t4_huffman *code, const uint8_t *symbols, size_t n_symbols, uint8_t *out) {
    t4_bits bits = {out, 0, 0};
    const uint8_t *symbol = symbols + n_symbols;
    for (; symbol - symbols >= 5; flush_bits(&bits))
        for (int i = 0; i < 5; i++) symbol--, put_bits(&bits, code->words[*symbol], code->lengths[*symbol]);
    while (symbol > symbols) symbol--, put_bits(&bits, code->words[*symbol], code->lengths[*symbol]);
    return end_bits(&bits);
}
