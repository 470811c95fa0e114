/* The coordinates of a spinning sensor's points. A round codes each lane's move to the next firing and its
 * range, which give a prediction, and then how far each coordinate is from there. */
#pragma once

#include "aim.h"
#include "guesses.h"

#define N_RANGE_LEVELS 16
#define N_JUMP_LEVELS 6

/* Moves below STAYS go on by one firing, and are their point's Kind. The next three stay with the firing, as
 * FOLLOWS, RETURNS and REPEATS. A rare move is spelt out in a number of its own. Higher ones skip firings. */
enum { STAYS = 8, IS_RARE = STAYS + 3, SKIPS };

/* What a move was like. */
enum { USUAL, SKIPPED, STAYED, LOST, N_PASTS };

enum {
    MOVE_CONTEXTS = 1,
    JOLTED_MOVE_CONTEXTS = MOVE_CONTEXTS + 4 * N_PASTS,
    RARE_MOVE_CONTEXT = JOLTED_MOVE_CONTEXTS + 9,
    NUDGE_CONTEXTS,
    RANGE_CONTEXTS = NUDGE_CONTEXTS + 6,
    JUMP_CONTEXTS = RANGE_CONTEXTS + N_RANGE_LEVELS,
    MISS_CONTEXTS = JUMP_CONTEXTS + 3 * N_JUMP_LEVELS,
    STRAY_CONTEXTS = MISS_CONTEXTS + 3 * N_MISS_LEVELS,
    N_SPUN_CONTEXTS = STRAY_CONTEXTS + 2
};

typedef struct {
    Lanes firing, past, was_unusual, last_jolt, usual_nudges[3];
    Lanes units, other_units, slope, roughness, has_jumped;
    Lanes drift[3], spread[3]; /* in metres per metre of `scale` */
    Lanes places[3], stray_places[3], has_stray_moved;
    Ints has_copies;
    Aims aims;

    /* Of this round only: */
    Round round;
    Lanes wanted[3], step, kind, is_aimed, range, nudge, jolt, scale, flips[3], coordinates[3];
} Spun;

INLINE Ints distance_between(Words a, Words b) { return (Ints)(fold_lanes(a - b) >> 1); }

/* Only the encoder chooses; this is not part of the format. */
INLINE Words choose_move(const Section *section, Spun *s, int g) {
    Words kind = SHOTS(section, &s->round, g, kind), units = SHOTS(section, &s->round, g, units);
    Ints step = (Ints)(SHOTS(section, &s->round, g, firing) - s->firing.w[g]);
    step += (step < 0) & (int32_t)section->sensor.n_firings;
    Ints to_other = distance_between(units, s->other_units.w[g]),
         to_last = distance_between(units, s->units.w[g]);
    kind += (Words)((to_other < pick_ints(step > 1, to_last >> 6, to_last >> 2) - 4) & (kind == FOLLOWS)) &
            RETURNS;
    kind =
        pick(are_equal(s->wanted, s->places, g) & (kind != IS_HOME) & (kind != COPIES), words(REPEATS), kind);
    s->step.i[g] = step, s->kind.w[g] = kind;
    Words staying = pick(
        kind == FOLLOWS, words(STAYS),
        pick(kind == RETURNS, words(STAYS + 1), pick(kind == REPEATS, words(STAYS + 2), words(IS_RARE))));
    return pick(step == 1, kind,
                pick(step == 0, staying, pick(kind == FOLLOWS, (Words)step + SKIPS - 2, words(IS_RARE))));
}

INLINE void code_rare_moves(Coder *coder, Spun *s, const Lanes *moves) {
    Numbers rare;
    EACH_GROUP(g) {
        Words is_rare = (Words)(moves->w[g] == IS_RARE);
        if (coder->is_writing) rare.values.w[g] = s->step.w[g] << 3 | s->kind.w[g];
        code_token(coder, g, is_rare & RARE_MOVE_CONTEXT, is_rare & 3, &rare);
    }
    code_rests(coder, &rare, 1);
    EACH_GROUP(g) {
        s->step.w[g] = pick(moves->w[g] == IS_RARE, rare.values.w[g] >> 3, s->step.w[g]);
        s->kind.w[g] = pick(moves->w[g] == IS_RARE, rare.values.w[g] & 7, s->kind.w[g]);
    }
}

INLINE void code_moves(Coder *coder, const Section *section, Spun *s) {
    const int has_jolts = section->sensor.jolt != 0;
    const int32_t n_firings = (int32_t)section->sensor.n_firings;
    Numbers moves;
    EACH_GROUP(g) {
        Words context = MOVE_CONTEXTS + 4 * s->past.w[g] + (s->was_unusual.w[g] & 2) - s->has_jumped.w[g];
        if (has_jolts) {
            Words near_jolt = gather(section->beams.traits + 1, s->firing.w[g]) % 4;
            context = pick(near_jolt == 0, context,
                           JOLTED_MOVE_CONTEXTS - 3 + 2 * near_jolt + near_jolt + s->last_jolt.w[g]);
        }
        if (coder->is_writing) moves.values.w[g] = choose_move(section, s, g);
        code_token(coder, g, s->round.is_live.w[g] & context, words(0), &moves);
    }
    code_rests(coder, &moves, 1);
    Ints is_rare = {0};
    EACH_GROUP(g) {
        Ints move = moves.values.i[g] = (Ints)capped(moves.values.w[g], 1 << 20), stay = move - STAYS;
        is_rare |= move == IS_RARE;
        Words step = pick(move < STAYS, words(1), (Words)((move >= SKIPS) & (move - (SKIPS - 2))));
        Words kind = pick(move < STAYS, (Words)move, (Words)((move < SKIPS) & (2 * stay + stay)));
        s->step.w[g] = coder->is_writing ? pick(move == IS_RARE, s->step.w[g], step) : step;
        s->kind.w[g] = coder->is_writing ? pick(move == IS_RARE, s->kind.w[g], kind) : kind;
    }
    if (any(is_rare)) code_rare_moves(coder, s, &moves.values);
    EACH_GROUP(g) {
        Ints step = s->step.i[g], firing = s->firing.i[g] + lower(step, ints(n_firings));
        Ints kind = s->kind.i[g] = pick_ints(s->round.is_live.i[g], s->kind.i[g], ints(REPEATS));
        s->firing.i[g] = firing - ((firing >= n_firings) & n_firings);
        s->is_aimed.i[g] = kind < COPIES;
        s->has_copies |= kind == COPIES;
        s->was_unusual.i[g] = s->past.i[g] != USUAL;
        s->past.i[g] =
            pick_ints(step == 0, ints(STAYED), pick_ints(kind < IS_HOME, (step > 1) & SKIPPED, ints(LOST)));
        store_words(section->links + round_place(&s->round, g), s->firing.w[g]);
        if (!has_jolts) continue;
        Ints choice = (kind < RETURNS) & kind;
        s->jolt.i[g] = choice | (choice == 2);
        s->last_jolt.i[g] = pick_ints(choice == 0, s->last_jolt.i[g], choice);
    }
}

/* A firing of style 0 has no nudges. For each other style, a lane expects what it has mostly had of late.
 * Returns whether any lane has such a firing. */
INLINE int code_nudges(Coder *coder, const Section *section, Spun *s) {
    Lanes styles, usual, flips;
    Numbers misses;
    Ints has_style = {0};
    EACH_GROUP(g)
    has_style |= (styles.w[g] = gather(section->beams.traits, s->firing.w[g]) >> 2 &
                                (Words)(s->kind.i[g] < IS_HOME)) != 0;
    if (!any(has_style)) return 0;
    EACH_GROUP(g) {
        Ints style = styles.i[g];
        usual.f[g] = pick_floats(style == 1, s->usual_nudges[0].f[g],
                                 pick_floats(style == 2, s->usual_nudges[1].f[g], s->usual_nudges[2].f[g]));
        s->nudge.w[g] = (Words)(style != 0) & rounded(usual.f[g]);
        Floats rest = usual.f[g] - to_floats(s->nudge.i[g]);
        flips.i[g] = rest > 0;
        if (coder->is_writing)
            misses.values.w[g] =
                fold_lanes(negated_if(flips.i[g], SHOTS(section, &s->round, g, nudge) - s->nudge.w[g]));
        code_token(coder, g,
                   (Words)((style != 0) & (NUDGE_CONTEXTS - 2 + 2 * style - (size_of(rest) > 0.1875f))),
                   words(0), &misses);
    }
    code_rests(coder, &misses, 1);
    EACH_GROUP(g) {
        s->nudge.w[g] += negated_if(flips.i[g], unfold_lanes(misses.values.w[g]));
        /* The small term keeps it from dying away into subnormal numbers, which are slow. */
        Floats next = usual.f[g] + 0.125f * (to_floats(s->nudge.i[g]) - usual.f[g]) + 0x1p-20f;
        for (int i = 0; i < 3; i++)
            s->usual_nudges[i].f[g] = pick_floats(styles.i[g] == i + 1, next, s->usual_nudges[i].f[g]);
    }
    return 1;
}

INLINE void code_ranges(Coder *coder, const Section *section, Spun *s) {
    const float range_unit = (float)section->sensor.range_unit, reach = (float)section->sensor.reach;
    Lanes expected;
    Numbers misses;
    EACH_GROUP(g) {
        Ints is_back = s->kind.i[g] >= RETURNS, step = s->step.i[g],
             is_usual = ~is_back & (step > 0) & (step < 3);
        expected.w[g] =
            pick(is_back, s->other_units.w[g], s->units.w[g] + (Words)(is_usual & s->slope.i[g] >> 3));
        Ints level = s->roughness.i[g] >> 7;
        Words shift, usual = RANGE_CONTEXTS + context_of_level(level, N_RANGE_LEVELS, &shift);
        Ints jump = JUMP_CONTEXTS + pick_ints(is_back, ints(2 * N_JUMP_LEVELS), (step == 0) & N_JUMP_LEVELS) +
                    lower(level >> 1, ints(N_JUMP_LEVELS - 1));
        if (coder->is_writing)
            misses.values.w[g] = fold_lanes(SHOTS(section, &s->round, g, units) - expected.w[g]);
        code_token(coder, g, (Words)(s->kind.i[g] < IS_HOME) & pick(is_usual, usual, (Words)jump),
                   (Words)is_usual & shift, &misses);
    }
    code_rests(coder, &misses, 1);
    EACH_GROUP(g) {
        Ints has_range = s->kind.i[g] < IS_HOME, step = s->step.i[g];
        Words miss = unfold_lanes(misses.values.w[g]), last = s->units.w[g];
        Words units = s->units.w[g] = pick(has_range, expected.w[g] + miss, last), change = units - last;
        Ints has_jumped = higher((Ints)change, (Ints)-change) > (Ints)(last >> 4) + 4,
             is_next = has_range & (step > 0) & (step < 3);
        s->other_units.w[g] = pick(has_jumped, last, s->other_units.w[g]);
        s->has_jumped.i[g] = has_jumped;
        s->slope.w[g] =
            (Words)~has_jumped & (s->slope.w[g] + ((Words)is_next & (change - (Words)(s->slope.i[g] >> 3))));
        s->roughness.i[g] = pick_ints(has_range, rougher(s->roughness.i[g], miss), s->roughness.i[g]);
        Ints mood = pick_ints(has_jumped | ~has_range, ints(EDGE), (misses.values.w[g] >> 4 != 0) & ROUGH);
        store_words(section->moods + round_place(&s->round, g),
                    (Words)(4 * s->kind.i[g] + mood - (s->kind.i[g] == REPEATS)));
        s->range.w[g] = (Words)has_range & units;
        s->scale.f[g] = no_less(no_more(to_floats(s->range.i[g]) * range_unit + reach, floats(0x1p20f)),
                                floats(0x1p-10f));
    }
}

/* Misses count towards the side on which the prediction lies. A point that is not aimed is expected at the
 * place of the last point, or of the last stray. */
INLINE void code_miss_tokens(Coder *coder, const Section *section, Spun *s, int axis, int has_strays,
                             Numbers *misses) {
    const Words floor = words(section->floors[axis]);
    EACH_GROUP(g) {
        const Floats coarse = s->aims.coarse[axis].f[g], scale = s->scale.f[g];
        const Floats fine = s->aims.fine[axis].f[g] += s->drift[axis].f[g] * scale, guess = coarse + fine;
        Words level, shift, place = place_guess(guess, s->spread[axis].f[g] * scale, floor, &level, &shift);
        Words context = s->is_aimed.w[g] & (MISS_CONTEXTS + N_MISS_LEVELS * (uint32_t)axis + level);
        place = pick(s->is_aimed.i[g], place, s->places[axis].w[g]);
        s->flips[axis].i[g] = guess - coarse < fine;
        if (has_strays) {
            s->flips[axis].i[g] &= s->is_aimed.i[g];
            place = pick(s->kind.i[g] == STRAYS, s->stray_places[axis].w[g], place);
            context = pick(s->kind.i[g] == STRAYS, STRAY_CONTEXTS - s->has_stray_moved.w[g], context);
        }
        s->places[axis].w[g] = place;
        if (coder->is_writing)
            misses->values.w[g] = fold_lanes(negated_if(s->flips[axis].i[g], s->wanted[axis].w[g] - place));
        code_token(coder, g, context, s->is_aimed.w[g] & shift, misses);
    }
}

/* Errors within the noise come mostly from rounding. Larger ones come from the model, and the drift follows
 * them. */
INLINE void settle_axis(const Section *section, Spun *s, int axis, float noise, const Numbers *misses) {
    const Words floor = words(section->floors[axis]);
    EACH_GROUP(g) {
        const Words place = s->places[axis].w[g] +=
            negated_if(s->flips[axis].i[g], unfold_lanes(misses->values.w[g]));
        const Floats value = s->coordinates[axis].f[g] = value_at(place, floor),
                     spread = s->spread[axis].f[g];
        Floats error = (value - s->aims.coarse[axis].f[g] - s->aims.fine[axis].f[g]) * s->scale.f[g];
        error = (Floats)(s->is_aimed.w[g] & (Words)bounded(error, no_more(spread * 16, floats(1))));
        s->drift[axis].f[g] += error - 0.75f * bounded(error, floats(noise));
        s->spread[axis].f[g] =
            pick_floats(s->is_aimed.i[g], spread + 0.125f * (size_of(error) + 0x1p-40f - spread), spread);
    }
}

INLINE void code_coordinates(Coder *coder, const Section *section, Spun *s, const float noise[3]) {
    Numbers misses[3];
    Ints is_stray = {0};
    EACH_GROUP(g) is_stray |= s->kind.i[g] == STRAYS;
    const int has_strays = any(is_stray);
    for (int axis = 0; axis < 3; axis++) code_miss_tokens(coder, section, s, axis, has_strays, &misses[axis]);
    code_rests(coder, misses, 3);
    EACH_GROUP(g) s->scale.f[g] = 1 / s->scale.f[g];
    for (int axis = 0; axis < 3; axis++) settle_axis(section, s, axis, noise[axis], &misses[axis]);
    for (int g = 0; has_strays && g < N_GROUPS; g++) {
        is_stray = s->kind.i[g] == STRAYS;
        s->has_stray_moved.i[g] =
            pick_ints(is_stray, ~are_equal(s->places, s->stray_places, g), s->has_stray_moved.i[g]);
        for (int axis = 0; axis < 3; axis++)
            s->stray_places[axis].w[g] = pick(is_stray, s->places[axis].w[g], s->stray_places[axis].w[g]);
    }
}

INLINE void code_spun_points(Bits *bits, int writing, Section *section) {
    const float noise[3] = {(float)section->noise.x, (float)section->noise.y, (float)section->noise.z};
    Stream stream;
    Spun s;
    memset(&s, 0, sizeof s);
    start_lasers(&s.aims.lasers);
    EACH_GROUP(g) {
        s.roughness.i[g] = ints(512);
        for (int axis = 0; axis < 3; axis++) s.spread[axis].f[g] = floats(noise[axis]);
    }
    Coder coder = start_stream(&stream, bits, writing, section, N_SPUN_CONTEXTS);
    for (size_t number = 0; number < section->n_rounds && !bits->has_failed; number++) {
        start_round(&s.round, section, number);
        start_steps(&coder);
        if (writing) load_places(section, &s.round, s.wanted);
        code_moves(&coder, section, &s);
        const int is_nudged = section->sensor.has_nudges && code_nudges(&coder, section, &s);
        code_ranges(&coder, section, &s);
        take_up_lasers(&s.aims, section, &s.round);
        aim(&s.aims, section, &s.firing, &s.range, is_nudged ? &s.nudge : NULL);
        if (section->sensor.jolt != 0) add_jolts(&s.aims, section, &s.firing, &s.jolt);
        code_coordinates(&coder, section, &s, noise);
        finish_steps(&coder);
        if (!writing) store_cells(section, &s.round, 0, s.coordinates, 3);
    }
    finish_stream(&coder);
    section->has_copies = (uint32_t)any(s.has_copies);
}
