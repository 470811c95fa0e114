/* The second half of the fit, which brings the predictions to within the rounding of float32. */
#pragma once

#include "fit_state.h"

/* Goes on from t4_find_firings, which gave the stride. */
void t4_polish(Fit *fit, int32_t stride);
