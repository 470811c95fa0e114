/* Coding a coordinate as its distance from a guess, in places: see place_of(). */
#pragma once

#include "rounds.h"

#define N_MISS_LEVELS 12

/* Returns the place of a guess. `level` gets the context for a miss of about `spread`, and `shift` its shift.
 */
INLINE Words place_guess(Floats guess, Floats spread, Words floor, Words *level, Words *shift) {
    /* Not even the sign of a NaN is the same on all CPUs. */
    Floats size = no_more(size_of(guess), floats(0x1p100f));
    Ints gap = higher((Ints)size, (Ints)floor) & 0x7F800000;
    *level = context_of_level((((Ints)spread - gap) >> 22) + 2 * 23 + 5, N_MISS_LEVELS, shift);
    return size_place(size, floor) ^ (Words)(guess < 0);
}

INLINE Ints are_equal(const Lanes a[3], const Lanes b[3], int g) {
    return (a[0].w[g] == b[0].w[g]) & (a[1].w[g] == b[1].w[g]) & (a[2].w[g] == b[2].w[g]);
}

/* The places of the coordinates that a writer has to code. */
INLINE void load_places(const Section *section, const Round *round, Lanes places[3]) {
    for (size_t axis = 0; axis < 3; axis++) EACH_GROUP(g)
    places[axis].w[g] = place_of((Floats)cells(section, round, g, axis), words(section->floors[axis]));
}
