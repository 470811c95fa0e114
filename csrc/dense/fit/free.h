/* Planning a section of free points. */
#pragma once

#include "fit_state.h"

/* Sets the section's centre and agility, and for each point how far back it looks. */
void t4_plan_free_points(Fit *fit, Section *section, Shot *shots);
