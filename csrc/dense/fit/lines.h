/* Guessing where a sensor is. Range noise gives its rays away: the second difference of three successive
 * points of a laser lies along its ray, wherever the sensor is and however it moves. Its track is where those
 * meet. */
#pragma once

#include "seed.h"

/* A sensor at constant speed, whose scan starts in the direction `x`. The origin is that at half a turn. */
typedef struct {
    Vec origin, per_turn, x, z;
} Guess;

/* Returns 0 if the points give too few lines. Which way the sensor spins is left open. */
int t4_guess_from_lines(Guess *guess, const Fit *fit, Stretch seed);

/* Turns the guess's axis over if the pairs turn the other way about it. */
void t4_settle_spin(Guess *guess, const Fit *fit);

/* Lets the scan start `turns` after the direction `towards`. */
Guess t4_with_seam(Guess guess, Vec towards, double turns);

/* Where the rays of free points meet, or the origin. */
Vec t4_meeting_point(const Cloud *cloud, const Shot *shots);
