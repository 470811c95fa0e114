/* Unaligned little-endian words, and counting with their bits. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "t4tool needs a little-endian CPU"
#endif

static inline uint32_t load32(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t load64(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }

/* Writes the low `n_bytes` of `word`, and returns their end. */
static inline uint8_t *put_bytes(uint8_t *out, uint64_t word, size_t n_bytes) {
    memcpy(out, &word, n_bytes);
    return out + n_bytes;
}

/* The floor of log2, for 1 and up. */
static inline unsigned high_bit(uint32_t value) { return 31u ^ (unsigned)__builtin_clz(value); }

/* A bit for each of 8 bytes, set where those at `a` and `b` differ. */
static inline unsigned differing_bytes(const uint8_t *a, const uint8_t *b) {
    const uint64_t low_bits = 0x7F7F7F7F7F7F7F7F, change = load64(a) ^ load64(b);
    const uint64_t top_bits = (((change & low_bits) + low_bits) | change) & ~low_bits;
    return (unsigned)(top_bits * 0x0002040810204081 >> 56);
}

/* How many bytes from `here`, up to `limit`, equal those `distance` before them. */
static inline size_t match_length(const uint8_t *here, size_t distance, size_t limit) {
    const uint8_t *there = here - distance;
    size_t length = 0;
    for (; length + 8 <= limit; length += 8) {
        const uint64_t difference = load64(here + length) ^ load64(there + length);
        if (difference) return length + (size_t)__builtin_ctzll(difference) / 8;
    }
    while (length < limit && here[length] == there[length]) length++;
    return length;
}

/* How far back from `position`, but not before `limit`, the bytes equal those `distance` before them. */
static inline size_t match_start(const uint8_t *content, size_t position, size_t distance, size_t limit) {
    limit = max_size(limit, distance);
    for (; position >= limit + 8; position -= 8) {
        const uint64_t difference =
            load64(content + position - 8) ^ load64(content + position - 8 - distance);
        if (difference) return position - (size_t)__builtin_clzll(difference) / 8;
    }
    while (position > limit && content[position - 1] == content[position - 1 - distance]) position--;
    return position;
}

/* Multiplying by 2^64 over the golden ratio spreads a key over the top bits. */
static inline size_t hash(uint64_t key, unsigned n_bits) {
    return (size_t)(key * 0x9E3779B97F4A7C15u >> (64 - n_bits));
}
