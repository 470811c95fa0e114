/* The decoder of format 1. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Fills in the rows of a whole frame, or returns 0. See t4_dense1_decode. */
int t4_decode_sections(const uint8_t *blob, size_t blob_bytes, size_t n_points, size_t n_columns,
                       uint8_t *workspace, uint8_t *rows);
