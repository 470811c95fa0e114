/* Settling the laser, the firing and the whole steps of every point. */
#pragma once

#include "fit_state.h"

/* Fills in `shots` in the order of the file. Cuts the cloud off before points that another sensor has. */
void t4_assign_points(Fit *fit, Shot *shots);
