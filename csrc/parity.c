/* The arithmetic of a pack's parity. The loops are plain enough for the compiler to vectorise. */
#include "bytes.h"
#include "cpu.h"
#include "t4core.h"

enum { ELEMENT_BYTES = 2, ELEMENT_BITS = 16, BLOCK_CHECKSUM_BYTES = 4 };

static uint16_t load_element(const uint8_t *bytes) {
    uint16_t element;
    memcpy(&element, bytes, sizeof element);
    return element;
}

static void store_element(uint8_t *bytes, uint16_t element) { memcpy(bytes, &element, sizeof element); }

static uint16_t times_x(uint16_t element) {
    return (uint16_t)(element << 1 ^ ((int16_t)element < 0 ? T4_PARITY_POLYNOMIAL : 0));
}

static HOT void add_block(const uint8_t *restrict block, size_t block_bytes, uint8_t *restrict p,
                          uint8_t *restrict q) {
    for (size_t at = 0; at < block_bytes; at += ELEMENT_BYTES) {
        const uint16_t element = load_element(block + at);
        store_element(p + at, load_element(p + at) ^ element);
        store_element(q + at, times_x(load_element(q + at)) ^ element);
    }
}

void t4_parity_add(const t4_parity_shape *shape, size_t n_done, const uint8_t *blocks, size_t n_blocks,
                   uint8_t *p, uint8_t *q, uint8_t *checksums) {
    const size_t block_bytes = shape->block_bytes;
    for (size_t i = 0; i < n_blocks; i++) {
        const size_t row = (n_done + i) / shape->n_groups, group = (n_done + i) % shape->n_groups;
        const uint8_t *block = blocks + i * block_bytes;
        add_block(block, block_bytes, p + group * block_bytes, q + group * block_bytes);
        put_bytes(checksums + BLOCK_CHECKSUM_BYTES * (group * shape->n_rows + row),
                  t4_xxh64(block, block_bytes), BLOCK_CHECKSUM_BYTES);
    }
}

static HOT void add_multiple(const uint8_t *restrict block, size_t block_bytes, uint16_t factor,
                             uint8_t *restrict sum) {
    for (size_t at = 0; at < block_bytes; at += ELEMENT_BYTES) {
        uint16_t element = load_element(block + at), result = load_element(sum + at);
        for (unsigned bit = 0; bit < ELEMENT_BITS; bit++) {
            result = (uint16_t)(result ^ (element & (0 - (factor >> bit & 1))));
            element = times_x(element);
        }
        store_element(sum + at, result);
    }
}

void t4_parity_add_multiple(const uint8_t *block, size_t block_bytes, uint16_t factor, uint8_t *sum) {
    add_multiple(block, block_bytes, factor, sum);
}
