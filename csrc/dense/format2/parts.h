/* The parts of a section, in the order in which they are stored. */
#pragma once

#include "section.h"

/* Values of x, y or z that are finer than their floor allows. Each is given by its cell, 3 * point + axis. */
typedef struct {
    uint32_t n_cells, cells[MAX_FIRINGS];
} Patches;

/* The file has the points of a spinning sensor in runs, each a stretch of the sorted order, forwards or
 * backwards. */
typedef struct {
    uint32_t order, n_runs;
    uint32_t *jumps,
        *spans; /* from the last place of the run before to its first place, and from there to its last */
} Runs;

/* Codes the head and the coordinates. `n_missing` is how many points the frame still lacks. A reader is left
 * to choose `section->rows` between the two calls. */
void t4_code_head(Bits *bits, Section *section, Runs *runs, size_t n_missing);
void t4_code_coordinates(Bits *bits, Section *section, Patches *patches, const Kernel *kernel);

/* A writer has set `section->column`, and put places in the rows if that has a palette. */
void t4_code_column(Bits *bits, Section *section, size_t column, const Kernel *kernel);

/* Lists the points, by their place in the order of coding, in the given order. `counts` has room for
 * 2 * MAX_FIRINGS + 1. */
void t4_sort_points(const Section *section, Order order, uint32_t *counts, uint32_t *sorted);
