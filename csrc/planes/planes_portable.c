/* Splitting and joining in plain C. */
#include "plane_kernels.h"

static int split(const t4_shape *shape, const uint8_t *rows, uint8_t *planes, size_t count) {
    const size_t n = shape->n_points, stride = 4 * shape->n_columns;
    for (size_t column = 0; column < shape->n_columns; column++) {
        const uint8_t dtype = shape->dtypes[column];
        for (size_t i = 0; i < count; i++) {
            const uint8_t *value = rows + i * stride + 4 * column;
            if (dtype == T4_F4S) {
                for (size_t byte = 0; byte < 4; byte++) planes[byte * n + i] = value[byte];
            } else {
                if (!fits(value, dtype)) return 0;
                planes[i] = narrow(value);
            }
        }
        planes += planes_of(dtype) * n;
    }
    return 1;
}

static void join(const t4_shape *shape, const uint8_t *planes, uint8_t *rows, size_t count) {
    const size_t n = shape->n_points, stride = 4 * shape->n_columns;
    for (size_t column = 0; column < shape->n_columns; column++) {
        const uint8_t dtype = shape->dtypes[column];
        for (size_t i = 0; i < count; i++) {
            uint8_t *value = rows + i * stride + 4 * column;
            if (dtype == T4_F4S) {
                for (size_t byte = 0; byte < 4; byte++) value[byte] = planes[byte * n + i];
            } else {
                const float widened = widen(planes[i], dtype);
                memcpy(value, &widened, sizeof widened);
            }
        }
        planes += planes_of(dtype) * n;
    }
}

const t4_plane_kernels t4_portable_planes = {1, 1, split, join};
