/* Cutting a frame into sections, and writing them. */
#pragma once

#include "../format2/frame.h"
#include "fit_state.h"

typedef struct {
    Room room;
    int is_frame_large;
    Fit *fit;
    Shot *shots, *sorted_shots;
} Encoder;

Encoder t4_take_encoder(Arena *arena, size_t n_points, size_t n_columns);

/* Returns 0 if there is too little room. */
int t4_encode_frame(Bits *bits, Encoder *encoder, const Cloud *frame, const Kernel *kernel);
