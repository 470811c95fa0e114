/* Least squares for a track, its lasers and a few shared unknowns, all at once. */
#pragma once

#include "fit_state.h"

/* Solves a positive definite system in place, given its lower triangle. Returns 0 if it is not one. */
int t4_solve(size_t size, size_t stride, double *matrix, double *vector);

/* Chooses the basis. With `n_lasers` 0 the equations' laser parts are ignored. */
void t4_start_normals(Normals *normals, const Sensor *sensor, uint32_t n_lasers);

/* Finds the span of the basis that holds `time`. */
uint32_t t4_basis_span(const Normals *normals, const Sensor *sensor, double time);

void t4_add_equations(Normals *normals, const Equations *equations, uint32_t span, uint32_t laser);

/* Adds that a vehicle keeps its speed and its rate of turn where the points say little. Unless `may_spin`,
 * the track does not turn about the sensor's axis. */
void t4_add_track_priors(Normals *normals, const Sensor *sensor, int may_spin);

/* Adds that an unknown changes by about `change`, give or take `spread`. */
void t4_add_shared_prior(Normals *normals, size_t unknown, double change, double spread);
void t4_add_own_prior(Normals *normals, uint32_t laser, size_t unknown, double change, double spread);

/* Moves the track and the lasers. Returns the changes to the shared unknowns, or NULL if there is no
 * solution. */
const double *t4_apply_normals(Normals *normals, Sensor *sensor);

/* The `turn` of a knot after a further small rotation. */
INLINE Vec turned(Vec turn, Vec radians) {
    return add_scaled(turn, 0.5, add_scaled(add(radians, cross(radians, turn)), dot(turn, radians), turn));
}

/* How far along a span of the basis a time is. */
INLINE double lateness(const Normals *normals, const Sensor *sensor, uint32_t span, double time) {
    double from = sensor->knots[normals->basis[span]].time;
    return (time - from) / (sensor->knots[normals->basis[span + 1]].time - from);
}

/* Adds how the two knots of a span move a point at the end of `arm` in the direction `way`. */
INLINE void add_pull(double *factors, double late, Vec arm, Vec way) {
    Vec torque = cross(arm, way);
    const double pulls[6] = {way.x, way.y, way.z, torque.x, torque.y, torque.z};
    for (int i = 0; i < 6; i++) {
        factors[i] += (1 - late) * pulls[i];
        factors[6 + i] += late * pulls[i];
    }
}
