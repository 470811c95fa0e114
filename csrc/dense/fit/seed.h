#pragma once

#include "fit_state.h"

/* Fits a rough model to most of the points in `seed`, or returns 0. */
int t4_seed(Fit *fit, const Section *section, Stretch seed);
