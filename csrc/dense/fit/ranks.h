/* Numbering the lasers of a file in firing order as they come within a firing. */
#pragma once

#include "fit_state.h"

/* Leaves `by_laser` out of date. */
void t4_rank_lasers(Fit *fit);
