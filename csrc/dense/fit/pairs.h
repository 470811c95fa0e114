/* Improving the track by robust least squares on the pairs in `fit`. */
#pragma once

#include "sight.h"

#define LEAST_BEAM_OFFSET 0.008 /* a smaller one is more likely an error of the fit */

/* Which equations count besides those of elevation, and whether each laser has unknowns of its own. A beam
 * offset of 0 stays so unless it is asked for. */
enum { USE_RANGES = 1, USE_TICKS = 2, USE_LASERS = 4, USE_BEAM_OFFSET = 8 };

void t4_see_pair(const Fit *fit, Pair *pair, Sight sights[2]);

/* Takes one Gauss-Newton step. Leaves in `fit->noise` how well the pairs fitted before it. */
void t4_improve_by_pairs(Fit *fit, unsigned uses);
