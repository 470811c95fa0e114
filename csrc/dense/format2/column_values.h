/* The values of a column after x, y and z, as places in its palette or among all float32 values. */
#pragma once

#include "rounds.h"

#define N_COLUMN_LEVELS 12
#define N_COLUMN_CONTEXTS (2 + REPEATED * N_COLUMN_LEVELS)

enum { VALUE, CHANGE, ROUGHNESS, N_HISTORIES };

/* Swaps the history of each lane's last point for that of the free point that it names. */
INLINE void recall_history(Section *section, const Round *round, Lanes history[N_HISTORIES]) {
    for (size_t i = 0; i < N_HISTORIES; i++) {
        memcpy(section->memories[i] + (round->number - 1) % (MAX_BACK + 1) * N_LANES, &history[i],
               sizeof(Lanes));
        EACH_GROUP(g) {
            Words earlier = (uint32_t)round->number - load_words(section->links + round_place(round, g));
            history[i].w[g] =
                gather(section->memories[i], earlier % (MAX_BACK + 1) * N_LANES + lane_numbers(g));
        }
    }
}

INLINE void code_column_values(Bits *bits, int writing, Section *section, size_t index) {
    const Column *column = &section->column;
    const uint32_t method = column->method, n_palette = column->n_palette;
    const Words floor = words(column->floor);
    Stream stream;
    Lanes history[N_HISTORIES];
    Lasers lasers;
    memset(history, 0, sizeof history);
    if (section->is_free) memset(section->memories, 0, N_HISTORIES * sizeof *section->memories);
    start_lasers(&lasers);
    Coder coder = start_stream(&stream, bits, writing, section, N_COLUMN_CONTEXTS);
    for (size_t number = 0; number < section->n_rounds && !bits->has_failed; number++) {
        Round round;
        Lanes is_new, expected, values;
        Numbers misses;
        start_round(&round, section, number);
        start_steps(&coder);
        if (section->is_free) recall_history(section, &round, history);
        if (method == OF_FIRING) follow_lasers(&lasers, section, &round);
        EACH_GROUP(g) {
            const Words mood = load_words(section->moods + round_place(&round, g)) % N_MOODS;
            is_new.i[g] = mood != REPEATED; /* which a lane that has run out is too */
            expected.w[g] = history[VALUE].w[g];
            if (method == OF_SLOPE) expected.w[g] += is_new.w[g] & history[CHANGE].w[g];
            if (method == OF_FIRING) {
                Words sum = gather(column->of_firing, load_words(section->links + round_place(&round, g))) +
                            gather(column->of_laser, lasers.numbers.w[g]);
                expected.w[g] = place_of(to_floats((Ints)sum), floor);
            }
            if (writing) {
                Words value = cells(section, &round, g, index);
                misses.values.w[g] =
                    fold_lanes((n_palette ? value : place_of((Floats)value, floor)) - expected.w[g]);
            }
            Words shift, level = context_of_level(history[ROUGHNESS].i[g] >> 7, N_COLUMN_LEVELS, &shift);
            code_token(&coder, g, round.is_live.w[g] & (1 + N_COLUMN_LEVELS * mood + (is_new.w[g] & level)),
                       is_new.w[g] & shift, &misses);
        }
        code_rests(&coder, &misses, 1);
        finish_steps(&coder);
        EACH_GROUP(g) {
            const Words miss = unfold_lanes(misses.values.w[g]), value = expected.w[g] + miss,
                        change = value - history[VALUE].w[g];
            history[VALUE].w[g] = value;
            history[CHANGE].w[g] = pick(change == 0, history[CHANGE].w[g], change);
            history[ROUGHNESS].i[g] =
                pick_ints(is_new.i[g], rougher(history[ROUGHNESS].i[g], miss), history[ROUGHNESS].i[g]);
            if (!writing)
                values.w[g] = n_palette ? gather(column->palette, capped(value, n_palette - 1))
                                        : (Words)value_at(value, floor);
        }
        if (!writing) store_cells(section, &round, index, &values, 1);
    }
    finish_stream(&coder);
}
