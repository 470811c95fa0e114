/* Splitting and joining, which exist once per instruction set. The portable version is the definition. */
#pragma once

#include "../bytes.h"
#include "../t4core.h"

typedef struct {
    /* `split` and `join` take a multiple of this many points, with at least `min_columns`. */
    size_t group_points, min_columns;

    /* Both pointers are at the first of `count` points; planes lie `shape->n_points` apart. */
    int (*split)(const t4_shape *shape, const uint8_t *rows, uint8_t *planes, size_t count);
    void (*join)(const t4_shape *shape, const uint8_t *planes, uint8_t *rows, size_t count);
} t4_plane_kernels;

extern const t4_plane_kernels t4_portable_planes, t4_avx2_planes, t4_neon_planes;

static inline size_t planes_of(uint8_t dtype) { return dtype == T4_F4S ? 4 : 1; }

/* The float32 that a byte of a one-byte column stands for. */
static inline float widen(uint8_t byte, uint8_t dtype) {
    return dtype == T4_U1 ? (float)byte : (float)(int8_t)byte;
}

/* The byte that stands for a float32 in either one-byte dtype, if any does. */
static inline uint8_t narrow(const uint8_t *bytes) {
    float value;
    memcpy(&value, bytes, sizeof value);
    return value >= INT8_MIN && value <= UINT8_MAX ? (uint8_t)(int)value : 0;
}

static inline int fits(const uint8_t *value, uint8_t dtype) {
    return bits_of_float(widen(narrow(value), dtype)) == load32(value);
}
