/* Refining a traced sensor until its ranges, azimuths and jolts come in whole units. */
#pragma once

#include "fit_state.h"

/* Needs `by_laser`. */
void t4_find_units(Fit *fit);
