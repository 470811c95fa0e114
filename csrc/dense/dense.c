/* The entry points of the dense codec: its workspaces, its floating-point settings and its choice of kernel.
 */
#include <fenv.h>

#include "../t4core.h"
#include "fit/encoder.h"
#include "format1/sections.h"

/* Another library in the process may have changed the rounding, or have tiny numbers flushed to zero. A blob
 * made like that would pass its check here and fail everywhere else. Returns the caller's settings. All
 * arithmetic is in other files, so that the compiler cannot move any past this. */
static fenv_t use_default_arithmetic(void) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

static const Kernel *dense_kernel(t4_kernel kernel) {
#if defined(__x86_64__)
    if (kernel == T4_AVX512) return &t4_dense_avx512;
    if (kernel == T4_AVX2) return &t4_dense_avx2;
#elif defined(__aarch64__)
    if (kernel == T4_NEON) return &t4_dense_neon;
#endif
    (void)kernel;
    return &t4_dense_portable;
}

size_t t4_dense_workspace_bytes(size_t n_points, size_t n_columns, int decoding) {
    Arena arena = {NULL, 64};
    if (decoding) t4_take_room(&arena, n_points, n_columns);
    else t4_take_encoder(&arena, n_points, n_columns);
    return arena.used_bytes;
}

size_t t4_dense_encode(t4_kernel kernel, const uint8_t *rows, size_t n_points, size_t n_columns,
                       uint8_t *workspace, uint8_t *blob, size_t blob_capacity) {
    fenv_t callers = use_default_arithmetic();
    Encoder encoder = t4_take_encoder(&(Arena){workspace, 0}, n_points, n_columns);
    Bits bits = {.out = blob, .size_bytes = blob_capacity};
    int fits = t4_encode_frame(&bits, &encoder, &(Cloud){rows, n_points, n_columns, RING_BY_RING},
                               dense_kernel(kernel));
    fesetenv(&callers);
    return fits ? t4_align_bits(&bits) : 0;
}

int t4_dense_decode(t4_kernel kernel, const uint8_t *blob, size_t blob_bytes, size_t n_points,
                    size_t n_columns, uint8_t *workspace, uint8_t *rows) {
    fenv_t callers = use_default_arithmetic();
    Room room = t4_take_room(&(Arena){workspace, 0}, n_points, n_columns);
    int is_valid = blob_bytes && t4_decode_frame(&(Bits){.in = blob, .size_bytes = blob_bytes}, &room,
                                                 n_points, rows, dense_kernel(kernel));
    fesetenv(&callers);
    return is_valid;
}

int t4_dense1_decode(const uint8_t *blob, size_t blob_bytes, size_t n_points, size_t n_columns,
                     uint8_t *workspace, uint8_t *rows) {
    fenv_t callers = use_default_arithmetic();
    int is_valid = t4_decode_sections(blob, blob_bytes, n_points, n_columns, workspace, rows);
    fesetenv(&callers);
    return is_valid;
}
