#include "bits.h"

uint32_t t4_code_bits(Bits *bits, uint32_t value, unsigned n_bits) {
    if (bits->position + n_bits > 8 * (uint64_t)bits->size_bytes) bits->has_failed = 1;
    if (bits->has_failed || !n_bits) return is_writing(bits) ? value : 0;
    size_t first = (size_t)(bits->position / 8);
    unsigned n_used = bits->position % 8, n_bytes = (n_used + n_bits + 7) / 8;
    uint64_t word = 0, mask = ((uint64_t)1 << n_bits) - 1;
    bits->position += n_bits;
    if (is_writing(bits)) {
        word = (n_used ? bits->out[first] : 0u) | (value & mask) << n_used;
        for (unsigned i = 0; i < n_bytes; i++) bits->out[first + i] = (uint8_t)(word >> 8 * i);
    } else {
        for (unsigned i = 0; i < n_bytes; i++) word |= (uint64_t)bits->in[first + i] << 8 * i;
    }
    return (uint32_t)(word >> n_used & mask);
}

uint32_t t4_code_golomb(Bits *bits, uint32_t value, unsigned order) {
    uint64_t least = 0;
    for (; order < 32 && t4_code_bits(bits, (value - least) >> order != 0, 1); order++)
        least += (uint64_t)1 << order;
    return (uint32_t)least + t4_code_bits(bits, value - (uint32_t)least, order);
}

uint32_t t4_code_count(Bits *bits, uint32_t value, uint32_t least, uint32_t most) {
    uint32_t excess = t4_code_golomb(bits, value - least, 0);
    bits->has_failed |= excess > most - least;
    return bits->has_failed ? least : least + excess;
}

double t4_code_real(Bits *bits, double value) {
    value = float_of(t4_code_bits(bits, bits_of_float((float)within(value, FLT_MAX)), 32));
    bits->has_failed |= !(magnitude(value) <= FLT_MAX);
    return value;
}

void t4_code_vec(Bits *bits, Vec *v) {
    v->x = t4_code_real(bits, v->x);
    v->y = t4_code_real(bits, v->y);
    v->z = t4_code_real(bits, v->z);
}

/* Counts numbers by their length in bits, which is enough to choose the order of their code. */
typedef struct {
    size_t n_of_length[33];
} Lengths;

static void count_length(Lengths *lengths, uint32_t value) {
    lengths->n_of_length[value ? high_bit(value) + 1 : 0]++;
}

/* Also adds to `cost` roughly how many bits the numbers then take. */
static unsigned best_order(const Lengths *lengths, size_t *cost) {
    size_t least = SIZE_MAX;
    unsigned best = 0;
    for (unsigned order = 0; order < 32; order++) {
        size_t sum = 0;
        for (unsigned length = 0; length <= 32; length++)
            sum += lengths->n_of_length[length] * (length > order ? 2 * length - order : order + 1);
        if (sum < least) least = sum, best = order;
    }
    *cost += least;
    return best;
}

static uint32_t count_zeros(const uint32_t *values, size_t n_values) {
    uint32_t n_zeros = 0;
    while (n_zeros < n_values && !values[n_zeros]) n_zeros++;
    return n_zeros;
}

/* A sparse list has runs of zeros between its other values. */
typedef struct {
    unsigned is_sparse, order, run_order;
} ListStyle;

static ListStyle choose_style(const uint32_t *values, size_t n_values) {
    Lengths all = {{0}}, others = {{0}}, runs = {{0}};
    for (size_t i = 0; i < n_values; i++) count_length(&all, fold(values[i]));
    for (size_t i = 0; i < n_values; i++) {
        uint32_t n_zeros = count_zeros(values + i, n_values - i);
        count_length(&runs, n_zeros);
        if ((i += n_zeros) < n_values) count_length(&others, fold(values[i]) - 1);
    }
    size_t full_cost = 0, sparse_cost = 5;
    ListStyle full = {0, best_order(&all, &full_cost), 0}, sparse = {1, best_order(&others, &sparse_cost), 0};
    sparse.run_order = best_order(&runs, &sparse_cost);
    return sparse_cost < full_cost ? sparse : full;
}

void t4_code_list(Bits *bits, uint32_t *values, size_t n_values) {
    ListStyle style = {0, 0, 0};
    if (is_writing(bits)) style = choose_style(values, n_values);
    else memset(values, 0, n_values * sizeof *values);
    style.is_sparse = t4_code_bits(bits, style.is_sparse, 1);
    style.order = t4_code_bits(bits, style.order, 5);
    if (style.is_sparse) style.run_order = t4_code_bits(bits, style.run_order, 5);
    for (size_t i = 0; i < n_values && !bits->has_failed; i++) {
        if (style.is_sparse) {
            uint32_t n_zeros = is_writing(bits) ? count_zeros(values + i, n_values - i) : 0;
            n_zeros = t4_code_golomb(bits, n_zeros, style.run_order);
            bits->has_failed |= n_zeros > n_values - i;
            if ((i += n_zeros) >= n_values) break;
        }
        values[i] =
            unfold(t4_code_golomb(bits, fold(values[i]) - style.is_sparse, style.order) + style.is_sparse);
    }
}

size_t t4_align_bits(Bits *bits) {
    bits->position = (bits->position + 7) / 8 * 8;
    return (size_t)(bits->position / 8);
}
