/* One trial of every entry point of the core, on a frame that any bytes describe. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "t4core.h"

#define REQUIRE(condition)                                                                                   \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

typedef struct {
    uint8_t *planes, *frame; /* for the caller to free */
    size_t planes_bytes, frame_bytes;
} outcome;

/* Aborts unless the kernels agree and rows come back. Buffers fit exactly, for sanitizers to guard. */
outcome run_trial(const uint8_t *recipe, size_t recipe_bytes);
