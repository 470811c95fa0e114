#pragma once

#include "fit_state.h"

/* Both look at least as far as `sure`. Probing tells roughly where the model holds. Tracing sets
 * the steps from the first point on, and returns where the model stops holding. */
Stretch t4_probe(const Fit *fit, const Section *section, size_t sure);
size_t t4_trace(const Fit *fit, const Section *section, size_t sure);
void t4_mark_strays(Section *section);
