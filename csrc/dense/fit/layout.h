/* Finding the next point of the same laser before anything is known about the sensor. */
#pragma once

#include "fit_state.h"

/* Judges by a sample of the cloud. */
Layout t4_guess_layout(const Cloud *cloud);

/* Returns a later point that is usable and lies elsewhere, or NO_POINT. It is right often, but not always. */
uint32_t t4_next_of_laser(const Cloud *cloud, uint32_t point);

/* How many of 64 points have another value in the ring column than the point before. */
int t4_count_ring_changes(const Cloud *cloud);

/* The point's value in the ring column if that can be a laser's number, or else NO_LASER. */
INLINE uint16_t ring_at(const Cloud *cloud, size_t point) {
    float ring = cloud->n_columns > RING_COLUMN ? float_of(bits_at(cloud, point, RING_COLUMN)) : -1;
    return (uint16_t)(ring >= 0 && ring < MAX_LASERS && (float)(int)ring == ring ? (int)ring : NO_LASER);
}
