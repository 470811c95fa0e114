/* The entry points of the dense codec: its workspace, its floating-point settings and the encoder's loop. */
#include <fenv.h>

#include "../t4core.h"
#include "fit/fit.h"
#include "fit/lasers.h"
#include "fit/trace.h"
#include "format1/coding.h"

typedef struct {
    Tables *tables;
    Fit *fit;
    Step *steps;
    Record *records;
    uint8_t *bits, *lasers, *moods;
    size_t bytes;
} Workspace;

static void *take(uint8_t *memory, size_t *used, size_t bytes) {
    size_t start = *used;
    *used += (bytes + 63) / 64 * 64;
    return memory ? memory + (64 - (uintptr_t)memory % 64) + start : NULL;
}

static Workspace lay_out(uint8_t *memory, size_t n_points, int decoding) {
    size_t used = 0, n_encoded = decoding ? 0 : n_points;
    size_t n_numbers = decoding ? 0 : MAX_NUMBERS_PER_POINT * n_points + MAX_MODEL_FIELDS;
    Workspace space;
    space.tables = take(memory, &used, sizeof(Tables));
    space.fit = take(memory, &used, decoding ? 0 : sizeof(Fit));
    space.lasers = take(memory, &used, n_points);
    space.moods = take(memory, &used, n_points);
    space.steps = take(memory, &used, n_encoded * sizeof(Step));
    space.records = take(memory, &used, n_numbers * sizeof(Record));
    space.bits = take(memory, &used, 4 * n_numbers + STREAM_SLACK);
    space.bytes = used + 64;
    return space;
}

size_t t4_dense_workspace_bytes(size_t n_points, int decoding) {
    return lay_out(NULL, n_points, decoding).bytes;
}

/* One stream has x, y and z, and each later column has its own. */
static uint8_t *encode_section(const Workspace *space, Section *section, Model *model, uint8_t *out,
                               const uint8_t *limit) {
    for (size_t column = 2; column < section->n_columns && out; column++) {
        Coder coder = t4_start_encoding(space->tables, space->records, space->bits);
        if (column == 2) {
            code_bits(&coder, 0, (uint32_t)section->n_points, 32);
            t4_encode_points(&coder, section, model);
        } else {
            t4_encode_column(&coder, section, column);
        }
        out = t4_finish_encoding(&coder, out, limit);
    }
    return out;
}

static NEVER_INLINE size_t encode_frame(const uint8_t *rows, size_t n_points, size_t n_columns,
                                        uint8_t *workspace, uint8_t *blob, size_t blob_capacity) {
    Workspace space = lay_out(workspace, n_points, 0);
    Section rest = {
        (uint8_t *)(uintptr_t)rows, n_points, n_columns, 1, space.lasers, space.moods, space.steps};
    Fit *fit = space.fit;
    t4_assign_lasers(fit, &rest);
    uint8_t *out = blob;
    for (size_t n_failures = 0; rest.n_points && out;) {
        Section fitted = t4_fit_next(fit, &rest, &n_failures);
        Section strays = part_of(&rest, 0, (size_t)(fitted.steps - rest.steps));
        if (strays.n_points) {
            t4_mark_strays(&strays);
            out = encode_section(&space, &strays, &(Model){0}, out, blob + blob_capacity);
        }
        if (fitted.n_points) out = encode_section(&space, &fitted, &fit->model, out, blob + blob_capacity);
        rest = part_of(&rest, strays.n_points + fitted.n_points, rest.n_points);
    }
    return out ? (size_t)(out - blob) : 0;
}

/* Another library in the process may have changed the rounding, or have tiny numbers flushed to zero. A blob
 * made like that would pass its check here and fail everywhere else. Returns the caller's settings. */
static fenv_t use_default_arithmetic(void) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

size_t t4_dense_encode(const uint8_t *rows, size_t n_points, size_t n_columns, uint8_t *workspace,
                       uint8_t *blob, size_t blob_capacity) {
    fenv_t callers = use_default_arithmetic();
    size_t blob_bytes = encode_frame(rows, n_points, n_columns, workspace, blob, blob_capacity);
    fesetenv(&callers);
    return blob_bytes;
}

int t4_dense_decode(const uint8_t *blob, size_t blob_bytes, size_t n_points, size_t n_columns,
                    uint8_t *workspace, uint8_t *rows) {
    fenv_t callers = use_default_arithmetic();
    Workspace space = lay_out(workspace, n_points, 1);
    Section frame = {rows, n_points, n_columns, 1, space.lasers, space.moods, NULL};
    int is_valid = t4_decode_sections(blob, blob_bytes, frame, space.tables);
    fesetenv(&callers);
    return is_valid;
}
