/* Telling which points were fired together. */
#pragma once

#include "fit_state.h"

/* Gives the linked spots their firings, and each firing its ticks and jolts. Each laser's azimuth and lag
 * then count from its firing, whose time by azimuth is left in `scratch.firings.times`. Returns the usual
 * ticks from firing to firing, or 0 if there seem to be no firings. */
int32_t t4_find_firings(Fit *fit);
