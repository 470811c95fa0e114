/* Vectors and angles for the dense codec.
 *
 * Everything here is a fixed sequence of IEEE 754 double operations, so it gives the same bits on every
 * CPU. That rules out libm's trigonometry and fused multiply-add.
 */
#pragma once

#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif !defined(__STRICT_ANSI__)
#error "GCC fuses multiplications and additions unless it is given -std=c99"
#elif __GCC_IEC_559 == 0
#error "the dense codec needs plain IEEE 754 arithmetic, which some -f option has turned off"
#elif defined(__FP_FAST_FMA)
/* The vectoriser of GCC 12.2 fuses angle_sum() in spite of -ffp-contract=off. */
#pragma GCC optimize("no-tree-vectorize", "fp-contract=off")
#endif

#include <float.h>
#include <stdint.h>
#include <string.h>

#include "../bytes.h"

#if defined(__FAST_MATH__) || (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16)
#error "the dense codec needs plain IEEE 754 arithmetic"
#endif

#define INLINE static inline __attribute__((always_inline))

#define RARELY(condition) __builtin_expect(!!(condition), 0)

#define PI 3.141592653589793
#define TURN 36000 /* ticks, the unit of angles and of time within a scan */
#define TICK_RADIANS (2 * PI / TURN)

typedef struct {
    double x, y, z;
} Vec;

INLINE Vec vec(double x, double y, double z) { return (Vec){x, y, z}; }
INLINE Vec add(Vec a, Vec b) { return vec(a.x + b.x, a.y + b.y, a.z + b.z); }
INLINE Vec sub(Vec a, Vec b) { return vec(a.x - b.x, a.y - b.y, a.z - b.z); }
INLINE Vec scale(double k, Vec a) { return vec(k * a.x, k * a.y, k * a.z); }
INLINE Vec mix(double j, Vec a, double k, Vec b) { return add(scale(j, a), scale(k, b)); }
INLINE Vec add_scaled(Vec a, double k, Vec b) { return add(a, scale(k, b)); }
INLINE double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE Vec cross(Vec a, Vec b) {
    return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

INLINE double magnitude(double x) { return __builtin_fabs(x); }

/* These give the limit for a NaN, so that what they return is always safe to convert. */
INLINE double at_most(double x, double limit) { return x < limit ? x : limit; }
INLINE double at_least(double x, double limit) { return x > limit ? x : limit; }
INLINE double within(double x, double limit) { return at_least(at_most(x, limit), -limit); }

#define ROUNDING_BIAS 0x1.8p52 /* doubles of this size have no fraction */

/* Rounds to a whole number, ties to even, if |x| < 2^51. */
INLINE double nearest(double x) { return x + ROUNDING_BIAS - ROUNDING_BIAS; }
INLINE int32_t nearest_int(double x) { return (int32_t)nearest(within(x, 0x1p30)); }

INLINE float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Maps the bits of floats to two's complement integers in the same order, and back. */
INLINE uint32_t ordered(uint32_t bits) { return bits ^ ((0 - (bits >> 31)) >> 1); }

/* Interleaves the two's complement numbers 0, -1, 1, -2, ... as 0, 1, 2, 3, ... */
INLINE uint32_t fold(uint32_t value) { return value << 1 ^ (0 - (value >> 31)); }
INLINE uint32_t unfold(uint32_t value) { return value >> 1 ^ (0 - (value & 1)); }

typedef struct {
    double cos, sin;
} Angle;

INLINE Angle angle_sum(Angle a, Angle b) {
    return (Angle){a.cos * b.cos - a.sin * b.sin, a.sin * b.cos + a.cos * b.sin};
}

#define TAYLOR_DEGREE 40

/* The cosine and sine by Taylor series, for up to a turn either way. */
static inline Angle angle_of(double radians) {
    Angle angle = {1, 1};
    double square = radians * radians;
    for (int k = TAYLOR_DEGREE; k > 0; k -= 2) {
        angle.cos = 1 - angle.cos * square / (k * (k - 1));
        angle.sin = 1 - angle.sin * square / (k * (k + 1));
    }
    angle.sin *= radians;
    return angle;
}
