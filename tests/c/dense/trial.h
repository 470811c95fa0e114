/* Trials of the dense codec. Buffers fit exactly, for sanitizers to guard. Run from the project's root. */
#pragma once

#include "../trial.h"

typedef struct {
    uint8_t *data; /* for the caller to free */
    size_t size;
} Buffer;

Buffer read_file(const char *path);

/* Decodes a blob with its header. Returns no data if it is malformed or large. Aborts if that depends on
 * what the workspace held. */
Buffer decode_blob(const uint8_t *blob, size_t size);

/* Returns the blob of the rows, without a header. Aborts unless they come back, and unless the blob is the
 * same whatever the workspace held and however the caller has set the rounding. */
Buffer encode_rows(Buffer rows, size_t n_columns);

/* The same for a frame that any bytes describe, as pieces of the golden frames that are spoilt in some way.
 */
Buffer encode_recipe(const uint8_t *recipe, size_t size);
