#pragma once

#include "fit_state.h"

/* Returns the first section of `rest` that a model explains, with its steps and with that model in `fit`;
 * or an empty one at the end. `n_failures` starts at 0 for each frame. */
Section t4_fit_next(Fit *fit, const Section *rest, size_t *n_failures);
