#pragma once

#include "fit_state.h"

void t4_find_range_unit(Fit *fit);
void t4_find_jolts(Fit *fit);
