/* Laying the knots of the track where they pay, and correcting single firings. */
#pragma once

#include "fit_state.h"

/* The units of a firing's fine time and azimuth, until the noise is known. */
#define FINEST_TIME_STEP 0x1p-12
#define FINEST_ANGLE_STEP 0x1p-30

/* Looks at one point in `hop`, with the rays as they were last laid. */
void t4_fit_track(Fit *fit, size_t hop, int may_correct);
