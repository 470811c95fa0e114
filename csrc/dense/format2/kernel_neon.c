/* Four lanes at a time, which every aarch64 CPU can do. */
#include "section.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define WIDTH 4
#include "lanes.h"

INLINE unsigned set_of(Ints condition) { return vaddvq_u32((Words)condition & (Words){1, 2, 4, 8}); }

INLINE Words pick(Ints condition, Words if_so, Words if_not) {
    return vbslq_u32((Words)condition, if_so, if_not);
}
INLINE int any(Ints condition) { return vmaxvq_u32((Words)condition) != 0; }
INLINE Ints lower(Ints a, Ints b) { return vminq_s32(a, b); }
INLINE Ints higher(Ints a, Ints b) { return vmaxq_s32(a, b); }
INLINE Words lesser(Words a, Words b) { return vminq_u32(a, b); }
INLINE Words greater(Words a, Words b) { return vmaxq_u32(a, b); }
/* NEON's own minimum and maximum treat NaNs and zeros differently. */
INLINE Floats no_more(Floats value, Floats limit) { return pick_floats(value < limit, value, limit); }
INLINE Floats no_less(Floats value, Floats limit) { return pick_floats(value > limit, value, limit); }
INLINE Floats root(Floats value) { return vsqrtq_f32(value); }

INLINE Words gather(const void *table, Words places) {
    const uint8_t *bytes = table;
    return (Words){load32(bytes + 4 * (size_t)places[0]), load32(bytes + 4 * (size_t)places[1]),
                   load32(bytes + 4 * (size_t)places[2]), load32(bytes + 4 * (size_t)places[3])};
}

INLINE uint16x4_t shuffled(uint16x4_t values, const uint8_t *places) {
    uint16x4_t byte_pairs = vmla_n_u16(vdup_n_u16(0x0100), vget_low_u16(vmovl_u8(vld1_u8(places))), 0x0202);
    return vreinterpret_u16_u8(vtbl1_u8(vreinterpret_u8_u16(values), vreinterpret_u8_u16(byte_pairs)));
}

INLINE Words pull_words(const Shuffles *shuffles, Words states, const uint8_t **in) {
    Ints needs = states >> 16 == 0;
    uint16x4_t next = shuffled(vreinterpret_u16_u8(vld1_u8(*in)), shuffles->spread[set_of(needs)]);
    *in += vaddvq_u32((Words)needs & 2);
    return pick(needs, states << 16 | vmovl_u16(next), states);
}

INLINE Words push_words(const Shuffles *shuffles, Words states, Ints needs, uint8_t **out) {
    vst1_u8(*out - 8, vreinterpret_u8_u16(shuffled(vmovn_u32(states), shuffles->packed[set_of(needs)])));
    *out -= vaddvq_u32((Words)needs & 2);
    return pick(needs, states >> 16, states);
}

#include "kernel.h"

const Kernel t4_dense_neon = {code_points, code_column};
#endif
