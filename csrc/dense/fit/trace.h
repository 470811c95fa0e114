/* Following a rough track through the points, to tell the laser and the time of each. */
#pragma once

#include "seed.h"

/* Cuts the cloud off where the track stops holding, which is not before `sure`. Returns 0 if nothing is left.
 */
int t4_trace(Fit *fit, uint32_t sure);

/* Fills in `by_laser` and `laser_starts`, keeping the order of `points`, or of the file if that is NULL. */
void t4_sort_by_laser(Fit *fit, const uint32_t *points);

/* Fills in `by_firing` and `firing_starts`. Points without a firing come last. */
void t4_sort_by_firing(Fit *fit);
