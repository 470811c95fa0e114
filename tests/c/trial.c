#include "trial.h"

#include <string.h>

enum { MAX_PLANES_BYTES = 400000 }; /* three blocks and a bit */

typedef struct {
    const uint8_t *next, *end;
    uint64_t random;
} reader;

static uint8_t take(reader *in) { return in->next < in->end ? *in->next++ : 0; }

/* Any size up to 2^18, and small ones as often as large ones. */
static size_t take_size(reader *in) {
    const size_t mantissa = take(in);
    return (256 + mantissa) << take(in) % 18 >> 8;
}

static uint8_t random_byte(reader *in) {
    in->random = in->random * 6364136223846793005u + 1442695040888963407u;
    return (uint8_t)(in->random >> 56);
}

/* Appends a stretch of one of the textures that the encoder tells apart, and returns the new size. */
static size_t add_stretch(reader *in, uint8_t *bytes, size_t size) {
    const uint8_t kind = take(in) % 9, level = take(in);
    const size_t distance = take_size(in), end = size + take_size(in);
    for (; size < end && size < MAX_PLANES_BYTES; size++) {
        const uint8_t last = size ? bytes[size - 1] : 0, noise = random_byte(in), chance = random_byte(in);
        const uint8_t earlier = size >= distance ? bytes[size - distance] : noise;
        const uint8_t choices[9] = {
            kind == 0 ? take(in) : 0,                               /* as given */
            noise,                                                  /* noise */
            noise & level,                                          /* a small alphabet */
            (uint8_t)__builtin_ctz(noise | chance * 256u | 65536u), /* a long tail of rare symbols */
            chance < level / 8 ? noise % 4 : last,                  /* runs */
            (uint8_t)(last + noise % (level / 16 + 2) - 1),         /* a slow drift */
            earlier,                                                /* a copy */
            chance < level ? noise : earlier,                       /* a copy with flaws */
            size % 2 ? last : noise & (level | 15),                 /* pairs */
        };
        bytes[size] = choices[kind];
    }
    return size;
}

static uint8_t *allocate(size_t n_bytes) {
    uint8_t *bytes = malloc(n_bytes ? n_bytes : 1);
    REQUIRE(bytes);
    return bytes;
}

static size_t planes_per_point(const t4_shape *shape) {
    size_t n = 0;
    for (size_t column = 0; column < shape->n_columns; column++) n += shape->dtypes[column] == T4_F4S ? 4 : 1;
    return n;
}

/* Rows split with fitted dtypes, and join again; with the given ones, only if those needed no change. */
static void check_rows(t4_kernel kernel, const t4_shape *shape, const uint8_t *rows) {
    t4_shape fitted = *shape;
    t4_fit_dtypes(&fitted, rows);
    const int fits = memcmp(fitted.dtypes, shape->dtypes, shape->n_columns) == 0;
    uint8_t *planes = allocate(fitted.n_points * planes_per_point(&fitted));
    REQUIRE(t4_split(kernel, shape, rows, planes) == fits);
    REQUIRE(t4_split(kernel, &fitted, rows, planes));
    REQUIRE(t4_joins_to(T4_PORTABLE, &fitted, planes, rows));
    free(planes);
}

static void check_planes(const t4_shape *shape, const uint8_t *planes, size_t planes_bytes, reader *in) {
    const t4_kernel kernels[2] = {T4_PORTABLE, t4_best_kernel()};
    const size_t rows_bytes = 4 * shape->n_points * shape->n_columns;
    uint8_t *rows = allocate(rows_bytes), *again = allocate(planes_bytes);
    for (size_t k = 0; k < 2; k++) {
        t4_join(kernels[k], shape, planes, rows);
        REQUIRE(t4_split(kernels[1 - k], shape, rows, again));
        REQUIRE(memcmp(again, planes, planes_bytes) == 0);
        REQUIRE(t4_joins_to(kernels[k], shape, planes, rows));
        if (rows_bytes == 0) continue;
        const size_t place = (size_t)(in->random >> 20) % rows_bytes;
        rows[place] ^= (uint8_t)(1 << random_byte(in) % 8);
        REQUIRE(!t4_joins_to(kernels[k], shape, planes, rows));
        check_rows(kernels[k], shape, rows);
    }
    free(rows);
    free(again);
}

static uint8_t *compress(t4_kernel kernel, const t4_shape *shape, outcome *result) {
    uint8_t *workspace = allocate(t4_workspace_bytes());
    uint8_t *frame = allocate(t4_compress_bound(result->planes_bytes));
    const int litter = kernel == T4_PORTABLE ? 0x00 : 0xA5; /* which must make no difference */
    memset(workspace, litter, t4_workspace_bytes());
    memset(result->planes + result->planes_bytes, litter, T4_PADDING_BYTES);
    result->frame_bytes = t4_compress(kernel, shape, result->planes, workspace, frame);
    free(workspace);
    return frame;
}

/* Any bytes, and then only those that a run-length string can have. */
static void check_mask(const uint8_t *bytes, size_t n_bytes) {
    if (n_bytes == 0) return;
    uint8_t *string = allocate(n_bytes);
    for (int only_digits = 0; only_digits < 2; only_digits++) {
        for (size_t i = 0; i < n_bytes; i++)
            string[i] = (uint8_t)(only_digits ? '0' + bytes[i] % 64 : bytes[i]);
        t4_mask_pixels pixels;
        const t4_mask_status status = t4_count_mask(string, n_bytes, &pixels);
        if (only_digits) REQUIRE((status == T4_MASK_MALFORMED) == (bytes[n_bytes - 1] % 64 >= 32));
        if (status == T4_MASK_SOUND)
            REQUIRE(pixels.set <= pixels.all && pixels.all <= n_bytes * T4_MAX_MASK_PIXELS);
    }
    free(string);
}

outcome run_trial(const uint8_t *recipe, size_t recipe_bytes) {
    static uint8_t content[MAX_PLANES_BYTES];
    check_mask(recipe, recipe_bytes);
    reader in = {recipe, recipe + recipe_bytes, 1};
    t4_shape shape = {0, 0, {0}};
    const uint8_t width = take(&in);
    shape.n_columns = 1 + (size_t)(width % 4 ? width / 4 % 8 : width / 4);
    in.random += take(&in);
    for (size_t column = 0; column < shape.n_columns; column++) shape.dtypes[column] = random_byte(&in) % 3;
    if (shape.n_columns == 5 && width % 2)
        memcpy(shape.dtypes, (uint8_t[]){T4_F4S, T4_F4S, T4_F4S, T4_U1, T4_I1}, 5);
    size_t size = 0;
    while (in.next < in.end && size < MAX_PLANES_BYTES) size = add_stretch(&in, content, size);
    shape.n_points = size / planes_per_point(&shape);

    outcome result = {NULL, NULL, shape.n_points * planes_per_point(&shape), 0};
    result.planes = memcpy(allocate(result.planes_bytes + T4_PADDING_BYTES), content, result.planes_bytes);
    check_planes(&shape, result.planes, result.planes_bytes, &in);

    uint8_t *portable_frame = compress(T4_PORTABLE, &shape, &result);
    const size_t portable_bytes = result.frame_bytes;
    const t4_kernel best = t4_best_kernel(), kernels[2] = {best, T4_AVX2};
    for (size_t k = 0; k < (best == T4_AVX512 ? 2u : 1u); k++) {
        free(result.frame);
        result.frame = compress(kernels[k], &shape, &result);
        REQUIRE(result.frame_bytes == portable_bytes &&
                memcmp(result.frame, portable_frame, portable_bytes) == 0);
    }
    REQUIRE(result.frame_bytes <= result.planes_bytes + result.planes_bytes / 64 + 2048);
    free(portable_frame);
    return result;
}
