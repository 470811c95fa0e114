#pragma once

#include "fit_state.h"

/* Each fills in `lasers` and `n_lasers`. The first may leave `n_lasers` 0, for the second to settle. */
void t4_assign_lasers(Fit *fit, Section *frame);
void t4_assign_lasers_by_model(Fit *fit, Section *section);
void t4_assign_one_laser(Section *section);
