#include <string.h>

#include "t4core.h"

static uint32_t load32(const uint8_t *p) { uint32_t v; memcpy(&v, p, 4); return v; }

static uint32_t widen(uint8_t byte, int dtype) {
    float value = dtype == T4_U1 ? (float)byte : (float)(int8_t)byte;
    uint32_t bits;
    memcpy(&bits, &value, 4);
    return bits;
}

static uint8_t narrow(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value >= -128.0f && value <= 255.0f ? (uint8_t)(int)value : 0;
}

t4_kernel t4_best_kernel(void) { return T4_PORTABLE; }

int t4_split(t4_kernel kernel, const t4_shape *shape, const uint8_t *rows, uint8_t *planes) {
    const size_t n = shape->n_points, stride = 4 * shape->n_columns;
    (void)kernel;
    for (size_t c = 0; c < shape->n_columns; c++) {
        const int dtype = shape->dtypes[c];
        for (size_t i = 0; i < n; i++) {
            const uint32_t bits = load32(rows + i * stride + 4 * c);
            if (dtype == T4_F4S)
                for (size_t b = 0; b < 4; b++) planes[b * n + i] = (uint8_t)(bits >> 8 * b);
            else if (widen(planes[i] = narrow(bits), dtype) != bits)
                return 0;
        }
        planes += dtype == T4_F4S ? 4 * n : n;
    }
    return 1;
}

static uint32_t value_at(const uint8_t *p, size_t n, int dtype) {
    if (dtype != T4_F4S) return widen(*p, dtype);
    return p[0] | (uint32_t)p[n] << 8 | (uint32_t)p[2 * n] << 16 | (uint32_t)p[3 * n] << 24;
}

void t4_join(t4_kernel kernel, const t4_shape *shape, const uint8_t *planes, uint8_t *rows) {
    const size_t n = shape->n_points, stride = 4 * shape->n_columns;
    (void)kernel;
    for (size_t c = 0; c < shape->n_columns; c++) {
        const int dtype = shape->dtypes[c];
        for (size_t i = 0; i < n; i++) {
            const uint32_t bits = value_at(planes + i, n, dtype);
            memcpy(rows + i * stride + 4 * c, &bits, 4);
        }
        planes += dtype == T4_F4S ? 4 * n : n;
    }
}

int t4_joins_to(t4_kernel kernel, const t4_shape *shape, const uint8_t *planes, const uint8_t *rows) {
    const size_t n = shape->n_points, stride = 4 * shape->n_columns;
    (void)kernel;
    for (size_t c = 0; c < shape->n_columns; c++) {
        const int dtype = shape->dtypes[c];
        for (size_t i = 0; i < n; i++)
            if (value_at(planes + i, n, dtype) != load32(rows + i * stride + 4 * c)) return 0;
        planes += dtype == T4_F4S ? 4 * n : n;
    }
    return 1;
}

static int holds(const t4_shape *shape, const uint8_t *rows, size_t column, int dtype) {
    for (size_t i = 0; i < shape->n_points; i++) {
        const uint32_t bits = load32(rows + 4 * (i * shape->n_columns + column));
        if (widen(narrow(bits), dtype) != bits) return 0;
    }
    return 1;
}

void t4_fit_dtypes(t4_shape *shape, const uint8_t *rows) {
    for (size_t c = 0; c < shape->n_columns; c++) {
        const int usual = shape->dtypes[c], other = usual == T4_U1 ? T4_I1 : T4_U1;
        if (usual != T4_F4S && !holds(shape, rows, c, usual))
            shape->dtypes[c] = (uint8_t)(holds(shape, rows, c, other) ? other : T4_F4S);
    }
}
