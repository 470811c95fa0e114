/* The body of a kernel. Each loop is compiled once for reading and once for writing. */
#pragma once

#include "column_values.h"
#include "free_points.h"
#include "spun_points.h"

static void code_points(Bits *bits, Section *section) {
    if (section->is_free && is_writing(bits)) code_free_points(bits, 1, section);
    else if (section->is_free) code_free_points(bits, 0, section);
    else if (is_writing(bits)) code_spun_points(bits, 1, section);
    else code_spun_points(bits, 0, section);
}

static void code_column(Bits *bits, Section *section, size_t column) {
    if (is_writing(bits)) code_column_values(bits, 1, section, column);
    else code_column_values(bits, 0, section, column);
}
