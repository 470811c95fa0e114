#pragma once

#include "fit_state.h"

int t4_is_usable(Vec point); /* whether it is a real return */
int t4_is_in_firing_order(const Section *frame);
size_t t4_next_of_laser(const Section *section, size_t point); /* `point` itself if there is no next one */
int t4_make_pair(Pair *pair, const Section *section, size_t point);
void t4_sample_pairs(Fit *fit, const Section *section, Stretch stretch, size_t count);
