/* A blob of format 2 is a row of sections. */
#pragma once

#include "parts.h"

/* Hands out aligned parts of a workspace. Without memory it only adds up their sizes. */
typedef struct {
    uint8_t *memory;
    size_t used_bytes;
} Arena;

INLINE void *take(Arena *arena, size_t bytes) {
    size_t start = arena->used_bytes;
    arena->used_bytes += (bytes + 63) / 64 * 64;
    return arena->memory ? arena->memory + (64 - (uintptr_t)arena->memory % 64) % 64 + start : NULL;
}

/* What both directions need for any section of one frame. */
typedef struct {
    Section *section;
    Patches *patches;
    Runs runs;
    uint32_t *sorted;
    uint8_t *rows; /* for a section that the file has in another order */
} Room;

Room t4_take_room(Arena *arena, size_t n_points, size_t n_columns);

/* Returns 0 if the sections are malformed. */
int t4_decode_frame(Bits *bits, Room *room, size_t n_points, uint8_t *rows, const Kernel *kernel);
