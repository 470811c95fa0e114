#pragma once

#include "fit_state.h"

/* Observing fills in `seen`, and improving takes one Gauss-Newton step from there. Refining does
 * both for as long as that pays. What they return is the mean bits of the links. */
double t4_observe(Fit *fit);
double t4_relink(Fit *fit);
void t4_improve(Fit *fit);
double t4_refine(Fit *fit, int n_rounds);
void t4_double_knots(Fit *fit);
/* Solves a positive definite system in place, given its lower triangle. Returns 0 if it is not one. */
int t4_solve(size_t size, size_t stride, double *matrix, double *vector);
