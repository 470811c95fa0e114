#pragma once

#include "fit_state.h"

void t4_find_lags(Fit *fit);
double t4_lag_at(const Fit *fit, double rise);
