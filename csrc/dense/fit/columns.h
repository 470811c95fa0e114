/* Choosing how the values of a section are numbered, and how its other columns are predicted. */
#pragma once

#include "../format2/parts.h"

/* Sets the floors of x, y and z, and lists the few values that are finer. */
void t4_choose_floors(Section *section, Patches *patches);

/* Sets `section->column`. If that has a palette, the rows get places in it. The coordinates have been coded.
 */
void t4_choose_column(Section *section, size_t column);
