/* One lane at a time, on any CPU. This is the definition of the other kernels. */
#define WIDTH 1
#include "lanes.h"

INLINE Words pick(Ints condition, Words if_so, Words if_not) {
    return (Words){condition[0] ? if_so[0] : if_not[0]};
}
INLINE int any(Ints condition) { return condition[0] != 0; }
INLINE Ints lower(Ints a, Ints b) { return (Ints){a[0] < b[0] ? a[0] : b[0]}; }
INLINE Ints higher(Ints a, Ints b) { return (Ints){a[0] > b[0] ? a[0] : b[0]}; }
INLINE Words lesser(Words a, Words b) { return (Words){a[0] < b[0] ? a[0] : b[0]}; }
INLINE Words greater(Words a, Words b) { return (Words){a[0] > b[0] ? a[0] : b[0]}; }
INLINE Floats no_more(Floats value, Floats limit) {
    return (Floats){value[0] < limit[0] ? value[0] : limit[0]};
}
INLINE Floats no_less(Floats value, Floats limit) {
    return (Floats){value[0] > limit[0] ? value[0] : limit[0]};
}
INLINE Floats root(Floats value) { return (Floats){__builtin_sqrtf(value[0])}; }
INLINE Words gather(const void *table, Words places) {
    return load_words((const uint8_t *)table + 4 * (size_t)places[0]);
}

INLINE Words pull_words(const Shuffles *shuffles, Words states, const uint8_t **in) {
    (void)shuffles;
    Ints needs = states >> 16 == 0;
    Words pulled = pick(needs, states << 16 | (uint32_t)((*in)[0] | (*in)[1] << 8), states);
    *in += needs[0] & 2;
    return pulled;
}

INLINE Words push_words(const Shuffles *shuffles, Words states, Ints needs, uint8_t **out) {
    (void)shuffles;
    put_bytes(*out - 2, states[0], 2);
    *out -= needs[0] & 2;
    return pick(needs, states >> 16, states);
}

#include "kernel.h"

const Kernel t4_dense_portable = {code_points, code_column};
