/* Timing every point with the refined track, and linking it to the one before it in its laser. */
#pragma once

#include "fit_state.h"

/* Also makes the beam offset part of each laser's start. Needs `by_laser`, and leaves each laser's points in
 * the order of time if the file is in firing order. */
void t4_link_spots(Fit *fit);
