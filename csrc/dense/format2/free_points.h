/* The coordinates of points that fit no spinning sensor.
 *
 * Each names an earlier point of its lane, most likely the last of the same beam. Seen from the centre, the
 * beam goes on turning as it did. The largest coordinate then tells the distance, and the other two follow
 * closely.
 */
#pragma once

#include "guesses.h"

enum { AS_BEFORE, REPEAT, FIRST_BACK }; /* the codes for how far back to look */

enum {
    BACK_CONTEXTS = 1,
    FREE_MISS_CONTEXTS = BACK_CONTEXTS + 3,
    N_FREE_CONTEXTS = FREE_MISS_CONTEXTS + 3 * N_MISS_LEVELS
};

typedef struct {
    Lanes back, code, places[3];
    /* Of this round only: */
    Round round;
    Lanes is_new, recalled[N_MEMORIES], ways[3], first_axis, distance, misses[3], mood, coordinates[3];
} Free;

/* The part of `three` that is `rank` axes after the first. */
INLINE Words ranked(const Free *f, int g, int rank, Words x, Words y, Words z) {
    Ints first = f->first_axis.i[g];
    return pick(first == (3 - rank) % 3, x, pick(first == (4 - rank) % 3, y, z));
}
#define RANKED(f, g, rank, three) ranked(f, g, rank, (three)[0].w[g], (three)[1].w[g], (three)[2].w[g])

INLINE void code_backs(Coder *coder, const Section *section, Free *f, const Lanes wanted[3]) {
    Numbers codes;
    EACH_GROUP(g) {
        if (coder->is_writing) {
            Words back = SHOTS(section, &f->round, g, firing) - 1;
            codes.values.w[g] = pick(are_equal(wanted, f->places, g), words(REPEAT),
                                     pick(back == f->back.w[g], words(AS_BEFORE), FIRST_BACK + back));
        }
        code_token(coder, g, f->round.is_live.w[g] & (BACK_CONTEXTS + capped(f->code.w[g], FIRST_BACK)),
                   words(0), &codes);
    }
    code_rests(coder, &codes, 1);
    EACH_GROUP(g) {
        Words code = f->code.w[g] = codes.values.w[g];
        f->is_new.i[g] = f->round.is_live.i[g] & (code != REPEAT);
        f->back.w[g] = pick(code < FIRST_BACK, f->back.w[g], capped(code - FIRST_BACK, MAX_BACK - 1));
    }
}

INLINE void recall(Section *section, Free *f, size_t number) {
    EACH_GROUP(g) {
        Words back = 1 + (f->back.w[g] & f->is_new.w[g]),
              place = ((uint32_t)number - back) % (MAX_BACK + 1) * N_LANES + lane_numbers(g);
        store_words(section->links + number * N_LANES + g * WIDTH, back);
        for (int i = 0; i < N_MEMORIES; i++) f->recalled[i].w[g] = gather(section->memories[i], place);
        Floats sizes[3];
        for (int axis = 0; axis < 3; axis++)
            sizes[axis] =
                size_of(f->ways[axis].f[g] = f->recalled[WAY + axis].f[g] + f->recalled[TURNING + axis].f[g]);
        f->first_axis.i[g] =
            pick_ints(sizes[2] > no_less(sizes[0], sizes[1]), ints(2), (sizes[1] > sizes[0]) & 1);
        f->distance.f[g] = f->recalled[DISTANCE].f[g];
    }
}

INLINE void code_rank(Coder *coder, const Section *section, Free *f, int rank, const Lanes wanted[3]) {
    const Words centre[3] = {(Words)floats((float)section->centre.x), (Words)floats((float)section->centre.y),
                             (Words)floats((float)section->centre.z)};
    Numbers misses;
    Lanes expected, floors, starts, sums;
    EACH_GROUP(g) {
        floors.w[g] = ranked(f, g, rank, words(section->floors[0]), words(section->floors[1]),
                             words(section->floors[2]));
        starts.w[g] = ranked(f, g, rank, centre[0], centre[1], centre[2]);
        sums.f[g] = starts.f[g] + (Floats)RANKED(f, g, rank, f->ways) * f->distance.f[g];
        Floats spread = f->recalled[MISSES + rank].f[g] * (rank ? size_of(f->distance.f[g]) : floats(1));
        Words level, shift, place = place_guess(sums.f[g], spread, floors.w[g], &level, &shift);
        expected.w[g] = pick(f->is_new.i[g], place, RANKED(f, g, rank, f->places));
        if (coder->is_writing) misses.values.w[g] = fold_lanes(RANKED(f, g, rank, wanted) - expected.w[g]);
        code_token(coder, g, f->is_new.w[g] & (FREE_MISS_CONTEXTS + N_MISS_LEVELS * (uint32_t)rank + level),
                   f->is_new.w[g] & shift, &misses);
    }
    code_rests(coder, &misses, 1);
    EACH_GROUP(g) {
        Words place = expected.w[g] + unfold_lanes(misses.values.w[g]);
        for (int axis = 0; axis < 3; axis++)
            f->places[axis].w[g] =
                pick(f->first_axis.i[g] == (axis + 3 - rank) % 3, place, f->places[axis].w[g]);
        Floats value = value_at(place, floors.w[g]), way = (Floats)RANKED(f, g, 0, f->ways);
        f->misses[rank].f[g] = size_of(value - sums.f[g]);
        if (rank == 0)
            f->distance.f[g] =
                pick_floats(size_of(way) > 0.25f, bounded((value - starts.f[g]) / way, floats(0x1p40f)),
                            f->distance.f[g]);
    }
}

/* Moves a quarter of the way to `value`, on a scale that is roughly logarithmic. */
INLINE Floats blended(Floats mean, Floats value) {
    value = no_more(value + 0x1p-40f, floats(0x1p40f));
    return (Floats)pick_ints((Ints)mean == 0, (Ints)value, (Ints)mean + (((Ints)value - (Ints)mean) >> 2));
}

INLINE void remember(Section *section, Free *f, size_t number) {
    const float centre[3] = {(float)section->centre.x, (float)section->centre.y, (float)section->centre.z};
    EACH_GROUP(g) {
        Floats now[N_MEMORIES], arm[3], square = floats(0x1p-40f), swerve = floats(0);
        for (int axis = 0; axis < 3; axis++) {
            f->coordinates[axis].f[g] = value_at(f->places[axis].w[g], words(section->floors[axis]));
            arm[axis] = bounded(f->coordinates[axis].f[g] - centre[axis], floats(0x1p40f));
            square += arm[axis] * arm[axis];
        }
        now[DISTANCE] = root(square);
        for (int axis = 0; axis < 3; axis++) {
            now[WAY + axis] = arm[axis] / now[DISTANCE];
            swerve += size_of(now[WAY + axis] - f->ways[axis].f[g]);
        }
        for (int rank = 0; rank < 3; rank++)
            now[MISSES + rank] = blended(f->recalled[MISSES + rank].f[g],
                                         rank ? f->misses[rank].f[g] / now[DISTANCE] : f->misses[0].f[g]);
        /* After a gap in its beam, a point says little about how that turns. */
        Floats agility = pick_floats(swerve < (now[MISSES + 1] + now[MISSES + 2]) * 16,
                                     floats((float)section->agility), floats(0));
        for (int axis = 0; axis < 3; axis++)
            now[TURNING + axis] =
                bounded(f->recalled[TURNING + axis].f[g] + agility * (now[WAY + axis] - f->ways[axis].f[g]),
                        floats(1));
        for (int i = 0; i < N_MEMORIES; i++)
            store_words(section->memories[i] + number % (MAX_BACK + 1) * N_LANES + g * WIDTH,
                        pick(f->is_new.i[g], (Words)now[i], f->recalled[i].w[g]));
        Ints mood = pick_ints(f->misses[0].f[g] > now[DISTANCE] * 0x1p-5f, ints(EDGE),
                              (f->misses[0].f[g] > 0x1p-5f) & ROUGH);
        store_words(section->moods + number * N_LANES + g * WIDTH,
                    (Words)pick_ints(f->is_new.i[g], mood, ints(REPEATED)));
    }
}

INLINE void code_free_points(Bits *bits, int writing, Section *section) {
    Stream stream;
    Free f;
    memset(&f, 0, sizeof f);
    memset(section->memories, 0, sizeof section->memories);
    Coder coder = start_stream(&stream, bits, writing, section, N_FREE_CONTEXTS);
    for (size_t number = 0; number < section->n_rounds && !bits->has_failed; number++) {
        Lanes wanted[3];
        start_round(&f.round, section, number);
        start_steps(&coder);
        if (writing) load_places(section, &f.round, wanted);
        code_backs(&coder, section, &f, wanted);
        recall(section, &f, number);
        for (int rank = 0; rank < 3; rank++) code_rank(&coder, section, &f, rank, wanted);
        finish_steps(&coder);
        remember(section, &f, number);
        if (!writing) store_cells(section, &f.round, 0, f.coordinates, 3);
    }
    finish_stream(&coder);
}
