/* Trials of the dense codec. Buffers fit exactly, for sanitizers to guard. Run
 * from the project's root. */
#pragma once

#include "../trial.h"

typedef struct {
    uint8_t *data; /* for the caller to free */
    size_t size;
} Buffer;

Buffer read_file(const char *path);

typedef struct {
    int format;
    size_t size, n_points, n_columns;
    uint32_t checksum;
} Header;

Header header_of(Buffer blob);

/* Decodes a blob of either format, with its header. Returns no data if it is
 * malformed or large. Aborts if that depends on the kernel, or on what the
 * workspace held. */
Buffer decode_blob(Buffer blob);

/* Returns the blob of the rows, without a header. Aborts unless they come back,
 * and unless the blob is the same with another kernel, whatever the workspace
 * held, and however the caller has set the rounding. */
Buffer encode_rows(Buffer rows, size_t n_columns);

/* The same for a frame that any bytes describe, as pieces of the golden frames
 * that are spoilt in some way.
 */
Buffer encode_recipe(const uint8_t *recipe, size_t size);
