/* Arithmetic on all lanes, WIDTH of them at a time. No result depends on WIDTH.
 *
 * A kernel defines WIDTH and includes this file, defines the functions declared at its end, and includes
 * kernel.h. With a WIDTH of 1 all of it is plain scalar code, and that is the definition of the others.
 */
#pragma once

#include "section.h"

#define N_GROUPS (N_LANES / WIDTH)
#define EACH_GROUP(g) for (int g = 0; g < N_GROUPS; g++)

typedef uint32_t Words __attribute__((vector_size(4 * WIDTH)));
typedef int32_t Ints __attribute__((vector_size(4 * WIDTH))); /* a comparison gives -1 for true */
typedef float Floats __attribute__((vector_size(4 * WIDTH)));

/* One value for each lane. */
typedef union {
    Words w[N_GROUPS];
    Ints i[N_GROUPS];
    Floats f[N_GROUPS];
    uint32_t word[N_LANES];
    float real[N_LANES];
} __attribute__((aligned(64))) Lanes;

INLINE Ints ints(int32_t value) { return (Ints){0} + value; }
INLINE Words words(uint32_t value) { return (Words){0} + value; }
INLINE Floats floats(float value) { return (Floats)words(bits_of_float(value)); }
INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }

INLINE Words load_words(const void *from) {
    Words value;
    memcpy(&value, from, sizeof value);
    return value;
}
INLINE void store_words(void *to, Words value) { memcpy(to, &value, sizeof value); }

/* For each set of up to eight lanes: the place of each lane among them, and the lanes packed towards the
 * last. */
typedef struct {
    uint8_t spread[256][8], packed[256][8];
} Shuffles;

INLINE Words pick(Ints condition, Words if_so, Words if_not);
INLINE int any(Ints condition);
INLINE Ints lower(Ints a, Ints b);
INLINE Ints higher(Ints a, Ints b);
INLINE Words lesser(Words a, Words b);
INLINE Words greater(Words a, Words b);
INLINE Floats no_more(Floats value, Floats limit); /* value < limit ? value : limit */
INLINE Floats no_less(Floats value, Floats limit); /* value > limit ? value : limit */
INLINE Floats root(Floats value);
INLINE Words gather(const void *table, Words places);
/* Shifts the next 16-bit word into each state that is below 2^16. It may read 2 * WIDTH bytes. */
INLINE Words pull_words(const Shuffles *shuffles, Words states, const uint8_t **in);
/* Shifts a word out of each state that `needs` it. It writes backwards and may spoil 2 * WIDTH bytes before
 * what it writes. */
INLINE Words push_words(const Shuffles *shuffles, Words states, Ints needs, uint8_t **out);

INLINE Ints pick_ints(Ints condition, Ints if_so, Ints if_not) {
    return (Ints)pick(condition, (Words)if_so, (Words)if_not);
}
INLINE Floats pick_floats(Ints condition, Floats if_so, Floats if_not) {
    return (Floats)pick(condition, (Words)if_so, (Words)if_not);
}
INLINE Floats size_of(Floats value) { return (Floats)((Words)value & 0x7FFFFFFF); }
INLINE Floats bounded(Floats value, Floats limit) { return no_less(no_more(value, limit), -limit); }
INLINE Ints clamped(Ints value, int32_t most) { return lower(higher(value, ints(0)), ints(most)); }
INLINE Words capped(Words value, uint32_t most) { return lesser(value, words(most)); }
INLINE Words negated_if(Ints condition, Words value) { return (value ^ (Words)condition) - (Words)condition; }
INLINE Words fold_lanes(Words value) { return value << 1 ^ (Words)((Ints)value >> 31); }
INLINE Words unfold_lanes(Words value) { return value >> 1 ^ -(value & 1); }

/* Twice the log2 of a positive number, roughly, and rounded down. */
INLINE Ints half_octaves(Floats value) { return ((Ints)value >> 22) - 254; }

/* The whole number nearest to a value that is held within 2^22. */
INLINE Words rounded(Floats value) {
    return (Words)(bounded(value, floats(0x1p21f)) + 0x1.8p23f) - 0x4B400000;
}

/* Numbers float32 values in their order, leaving out those that a coarse origin makes impossible: a value
 * near zero that came from adding larger ones has no more binary places than they had. `floor` has the bits
 * of the power of two below which the gap between values stops shrinking. Other values get the nearest place.
 */
INLINE Words size_place(Floats size, Words floor) {
    return greater((Words)(size + (Floats)floor), (Words)size + (1 << 23)) - floor;
}

INLINE Words place_of(Floats value, Words floor) {
    return size_place(size_of(value), floor) ^ (Words)((Ints)value >> 31);
}

INLINE Floats value_at(Words place, Words floor) {
    Words sign = (Words)((Ints)place >> 31), raised = (place ^ sign) + floor;
    return (Floats)(lesser((Words)((Floats)raised - (Floats)floor), raised - (1 << 23)) ^ sign << 31);
}
