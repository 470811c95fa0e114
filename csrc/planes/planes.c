/* Rows to planes and back: a kernel takes the whole groups of points, the portable one the rest. */
#include "../cpu.h"
#include "plane_kernels.h"

static const t4_plane_kernels *kernels_of(t4_kernel kernel) {
#if defined(__x86_64__)
    if (t4_has_avx2(kernel)) return &t4_avx2_planes;
#elif defined(__aarch64__)
    if (kernel == T4_NEON) return &t4_neon_planes;
#endif
    (void)kernel;
    return &t4_portable_planes;
}

static size_t row_bytes(const t4_shape *shape) { return 4 * shape->n_columns; }

static size_t grouped(const t4_plane_kernels *kernels, const t4_shape *shape, size_t count) {
    return shape->n_columns < kernels->min_columns ? 0 : count - count % kernels->group_points;
}

int t4_split(t4_kernel kernel, const t4_shape *shape, const uint8_t *rows, uint8_t *planes) {
    const t4_plane_kernels *kernels = kernels_of(kernel);
    const size_t count = shape->n_points, done = grouped(kernels, shape, count);
    return kernels->split(shape, rows, planes, done) &&
           t4_portable_planes.split(shape, rows + done * row_bytes(shape), planes + done, count - done);
}

static void join(t4_kernel kernel, const t4_shape *shape, const uint8_t *planes, uint8_t *rows,
                 size_t count) {
    const t4_plane_kernels *kernels = kernels_of(kernel);
    const size_t done = grouped(kernels, shape, count);
    kernels->join(shape, planes, rows, done);
    t4_portable_planes.join(shape, planes + done, rows + done * row_bytes(shape), count - done);
}

void t4_join(t4_kernel kernel, const t4_shape *shape, const uint8_t *planes, uint8_t *rows) {
    join(kernel, shape, planes, rows, shape->n_points);
}

int t4_joins_to(t4_kernel kernel, const t4_shape *shape, const uint8_t *planes, const uint8_t *rows) {
    enum { WHOLE_GROUPS = 32 };
    uint8_t tile[WHOLE_GROUPS * 4 * T4_MAX_COLUMNS]; /* the joined rows never leave the first-level cache */
    const size_t tile_points = WHOLE_GROUPS * (T4_MAX_COLUMNS / shape->n_columns);
    for (size_t first = 0; first < shape->n_points; first += tile_points) {
        const size_t count = min_size(tile_points, shape->n_points - first);
        join(kernel, shape, planes + first, tile, count);
        if (memcmp(tile, rows + first * row_bytes(shape), count * row_bytes(shape)) != 0) return 0;
    }
    return 1;
}

static int holds(const t4_shape *shape, const uint8_t *rows, size_t column, uint8_t dtype) {
    for (size_t i = 0; i < shape->n_points; i++)
        if (!fits(rows + i * row_bytes(shape) + 4 * column, dtype)) return 0;
    return 1;
}

void t4_fit_dtypes(t4_shape *shape, const uint8_t *rows) {
    for (size_t column = 0; column < shape->n_columns; column++) {
        const uint8_t usual = shape->dtypes[column], other = usual == T4_U1 ? T4_I1 : T4_U1;
        if (usual != T4_F4S && !holds(shape, rows, column, usual))
            shape->dtypes[column] = holds(shape, rows, column, other) ? other : T4_F4S;
    }
}
