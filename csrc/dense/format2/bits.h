/* Plain bits, for everything that is not stored once per point.
 *
 * Each function here and each `code_` function elsewhere serves both directions: it is given the value when
 * writing, and returns the value in either case.
 */
#pragma once

#include "../geometry.h"

typedef struct {
    const uint8_t *in; /* NULL when writing */
    uint8_t *out;
    size_t size_bytes;
    uint64_t position; /* in bits */
    int has_failed;    /* out of bytes or of room, or malformed */
} Bits;

INLINE int is_writing(const Bits *bits) { return !bits->in; }

/* Up to 32 bits, the lowest first. */
uint32_t t4_code_bits(Bits *bits, uint32_t value, unsigned n_bits);

/* The Exp-Golomb code of an order below 32. */
uint32_t t4_code_golomb(Bits *bits, uint32_t value, unsigned order);

/* A number from `least` to `most`. Any other is a failure, and gives `least`. */
uint32_t t4_code_count(Bits *bits, uint32_t value, uint32_t least, uint32_t most);

/* A real, rounded to a finite float32. */
double t4_code_real(Bits *bits, double value);
void t4_code_vec(Bits *bits, Vec *v);

/* Two's complement numbers of similar size, or mostly zeros. */
void t4_code_list(Bits *bits, uint32_t *values, size_t n_values);

/* Moves on to a whole byte, and returns its place. */
size_t t4_align_bits(Bits *bits);
