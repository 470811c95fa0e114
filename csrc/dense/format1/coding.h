/* Coding a section's values against their predictions. Each decoder returns 0 on malformed input. */
#pragma once

#include "rans.h"
#include "sensor_model.h"

#define MAX_NUMBERS_PER_POINT 10
#define MAX_MODEL_FIELDS (7 * MAX_KNOTS + N_STRIDES + 16)

#define NEVER_INLINE __attribute__((noinline)) /* so that no arithmetic moves past a caller's fesetenv() */

/* Fills in the rows of a whole frame. Its `lasers` and `moods` are room to work in. */
NEVER_INLINE int t4_decode_sections(const uint8_t *blob, size_t blob_bytes, Section frame, Tables *tables);

/* x, y and z, with the model before them. Both fill the section's `moods`; decoding also its `lasers`. */
void t4_encode_points(Coder *coder, Section *section, Model *model);
int t4_decode_points(Coder *coder, Section *section);

/* One of the other columns, after the points. */
void t4_encode_column(Coder *coder, const Section *section, size_t column);
int t4_decode_column(Coder *coder, const Section *section, size_t column);
