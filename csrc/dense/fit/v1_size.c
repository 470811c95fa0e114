/* Telling without encoding a frame that a v1 blob of it would be large. */
#include "fit_state.h"

#define HASH_BITS 14
#define MAX_SAMPLES (1 << (HASH_BITS - 1))

/* A compressor of byte planes gains only on values that repeat, and on the high bytes of the others. Those
 * with noise in their lowest byte take it about 20 bits each, and this counts 12. A value is in the sample by
 * its hash, and so its repeats are too. */
size_t t4_least_v1_bytes(const uint8_t *rows, size_t n_points, size_t n_columns) {
    const Cloud cloud = {rows, n_points, n_columns, RING_BY_RING};
    const unsigned rarity_bits = high_bit((uint32_t)(n_points / 1024 + 1));
    uint32_t seen[1 << HASH_BITS] = {0}, n_with_low_byte[256] = {0}, n_distinct = 0;
    for (size_t point = 0; point < n_points && n_distinct < MAX_SAMPLES; point++) {
        for (size_t axis = 0; axis < 3; axis++) {
            const uint32_t value = bits_at(&cloud, point, axis), magnitude_bits = value & INT32_MAX;
            size_t slot = hash(magnitude_bits, HASH_BITS + rarity_bits);
            if (slot >> HASH_BITS) continue;
            for (int i = 0; i < 16 && seen[slot] && seen[slot] != magnitude_bits; i++)
                slot = (slot + 1) % (1 << HASH_BITS);
            if (seen[slot] || !magnitude_bits) continue;
            seen[slot] = magnitude_bits, n_with_low_byte[value % 256]++, n_distinct++;
        }
    }
    size_t n_noisy = 0;
    for (int byte = 0; byte < 256; byte++) n_noisy += min_size(n_with_low_byte[byte], n_distinct / 128);
    return (n_noisy << rarity_bits) * 12 / 8;
}
