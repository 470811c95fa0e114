/* Predicting the points of a round from their lasers, firings and ranges. This takes more than float32's
 * precision, so it goes four lanes at a time, and each prediction comes out as the sum of two floats. */
#pragma once

#include "rounds.h"

typedef struct {
    Lasers lasers;
    double starts[3][N_LANES], per_unit[3][N_LANES], lags[N_LANES];
    Lanes coarse[3], fine[3];
} Aims;

typedef float FourFloats __attribute__((vector_size(16), may_alias));
typedef int32_t FourInts __attribute__((vector_size(16), may_alias));

#define QUAD_AT(values) (*(const Quad *)(values))
#define AS_QUAD(lanes, lane) __builtin_convertvector(*(const FourInts *)&(lanes)->word[lane], Quad)

#ifdef __clang__
#define SHUFFLED(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLED(a, b, ...) __builtin_shuffle(a, b, (int64_t __attribute__((vector_size(32)))){__VA_ARGS__})
#endif

INLINE void take_up_lasers(Aims *aims, const Section *section, const Round *round) {
    for (uint64_t lanes = follow_lasers(&aims->lasers, section, round); lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctzll(lanes);
        const Beam *beam = &section->beams.beams[aims->lasers.numbers.word[lane]];
        aims->starts[0][lane] = beam->start.x, aims->per_unit[0][lane] = beam->per_unit.x;
        aims->starts[1][lane] = beam->start.y, aims->per_unit[1][lane] = beam->per_unit.y;
        aims->starts[2][lane] = beam->start.z, aims->per_unit[2][lane] = beam->per_unit.z;
        aims->lags[lane] = section->sensor.lasers[aims->lasers.numbers.word[lane]].lag;
    }
}

/* `nudges` is NULL if there are none. */
INLINE void aim(Aims *aims, const Section *section, const Lanes *firings, const Lanes *units,
                const Lanes *nudges) {
    double local[4][N_LANES]; /* x, y and z along the axes of the head, and the time since the firing */
    for (int lane = 0; lane < N_LANES; lane += 4) {
        const Quad range = AS_QUAD(units, lane);
        Quad parts[4];
        for (int axis = 0; axis < 3; axis++)
            parts[axis] = QUAD_AT(aims->starts[axis] + lane) + range * QUAD_AT(aims->per_unit[axis] + lane);
        parts[3] = QUAD_AT(aims->lags + lane);
        if (nudges) {
            const Quad sin = AS_QUAD(nudges, lane) * (2 * PI * section->sensor.tick),
                       cos = 1 - 0.5 * sin * sin, x = parts[0];
            parts[0] = cos * x - sin * parts[1];
            parts[1] = sin * x + cos * parts[1];
            parts[3] += AS_QUAD(nudges, lane) * (double)section->sensor.time_per_tick;
        }
        for (int i = 0; i < 4; i++) *(Quad *)(local[i] + lane) = parts[i];
    }
    for (int lane = 0; lane < N_LANES; lane += 4) {
        Quad points[4]; /* whose fourth parts mean nothing */
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            const Head *head = &section->beams.heads[firings->word[lane + i]];
            points[i] = (QUAD_AT(&head->origin) + local[3][lane + i] * QUAD_AT(&head->velocity)) +
                        (local[0][lane + i] * QUAD_AT(&head->x) + local[1][lane + i] * QUAD_AT(&head->y) +
                         local[2][lane + i] * QUAD_AT(&head->z));
        }
        const Quad early_xz = SHUFFLED(points[0], points[1], 0, 4, 2, 6),
                   early_y = SHUFFLED(points[0], points[1], 1, 5, 3, 7);
        const Quad late_xz = SHUFFLED(points[2], points[3], 0, 4, 2, 6),
                   late_y = SHUFFLED(points[2], points[3], 1, 5, 3, 7);
        const Quad axes[3] = {SHUFFLED(early_xz, late_xz, 0, 1, 4, 5), SHUFFLED(early_y, late_y, 0, 1, 4, 5),
                              SHUFFLED(early_xz, late_xz, 2, 3, 6, 7)};
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; axis++) {
            /* Clearing bits splits a double more quickly than rounding it does. */
            typedef uint64_t QuadBits __attribute__((vector_size(32)));
            const Quad coarse = (Quad)((QuadBits)axes[axis] & ~(uint64_t)0x1FFFFFFF);
            *(FourFloats *)&aims->coarse[axis].real[lane] = __builtin_convertvector(coarse, FourFloats);
            *(FourFloats *)&aims->fine[axis].real[lane] =
                __builtin_convertvector(axes[axis] - coarse, FourFloats);
        }
    }
}

/* A laser that fires late may have had one jolt more than its firing, and an early one one less. */
INLINE void add_jolts(Aims *aims, const Section *section, const Lanes *firings, const Lanes *jolts) {
    EACH_GROUP(g) {
        if (!any(jolts->i[g] != 0)) continue;
        const Floats radians = to_floats(jolts->i[g]) * (float)(2 * PI * section->sensor.jolt);
        const Floats x = aims->coarse[0].f[g] - (Floats)gather(section->beams.centres[0], firings->w[g]);
        const Floats y = aims->coarse[1].f[g] - (Floats)gather(section->beams.centres[1], firings->w[g]);
        aims->fine[0].f[g] =
            pick_floats(jolts->i[g] != 0, aims->fine[0].f[g] - radians * y, aims->fine[0].f[g]);
        aims->fine[1].f[g] =
            pick_floats(jolts->i[g] != 0, aims->fine[1].f[g] + radians * x, aims->fine[1].f[g]);
    }
}
