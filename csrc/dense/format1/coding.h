/* Reading a section's values against their predictions. Each function returns 0 on malformed input. */
#pragma once

#include "rans.h"
#include "sensor_model.h"

/* x, y and z, with the model before them. Also fills the section's `lasers` and `moods`. */
int t4_decode_points(Coder *coder, Section *section);

/* One of the other columns, after the points. */
int t4_decode_column(Coder *coder, const Section *section, size_t column);
