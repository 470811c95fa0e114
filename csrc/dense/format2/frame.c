#include "frame.h"

Room t4_take_room(Arena *arena, size_t n_points, size_t n_columns) {
    size_t n_most = min_size(n_points, MAX_SECTION_POINTS), list_bytes = n_most * sizeof(uint32_t);
    size_t rounds_bytes = min_size(n_points, MAX_ROUNDS) * N_LANES * sizeof(uint32_t);
    Room room;
    room.section = take(arena, sizeof(Section));
    room.patches = take(arena, sizeof(Patches));
    uint32_t *links = take(arena, rounds_bytes), *moods = take(arena, rounds_bytes);
    room.runs.spans = take(arena, list_bytes);
    room.runs.jumps = take(arena, list_bytes);
    room.sorted = take(arena, list_bytes);
    room.rows = take(arena, 4 * n_columns * n_most + 64);
    if (room.section) {
        /* A reader passes these to the `code_` functions, which ignore them. */
        room.section->n_points = room.section->n_lanes = 0;
        room.section->n_columns = n_columns;
        room.section->links = links;
        room.section->moods = moods;
    }
    return room;
}

static void put_in_file_order(const Room *room, uint8_t *out) {
    Section *section = room->section;
    const size_t row_bytes = 4 * section->n_columns;
    const uint8_t *home = NULL;
    t4_sort_points(section, (Order)room->runs.order, section->list, room->sorted);
    for (uint32_t run = 0, place = 0; run < room->runs.n_runs; run++) {
        const uint32_t span = room->runs.spans[run], last = (place += room->runs.jumps[run]) + span,
                       step = span >> 31 ? UINT32_MAX : 1;
        for (;; place += step) {
            copy_row(out, room->rows + room->sorted[place] * row_bytes, row_bytes);
            if (RARELY(section->has_copies)) {
                const uint32_t kind = section->moods[lane_place(section, room->sorted[place])] / 4;
                if (kind == IS_HOME) home = out;
                if (kind == COPIES && home) memcpy(out, home, 12);
            }
            out += row_bytes;
            if (place == last) break;
        }
    }
}

int t4_decode_frame(Bits *bits, Room *room, size_t n_points, uint8_t *rows, const Kernel *kernel) {
    Section *section = room->section;
    for (; n_points; n_points -= section->n_points, rows += 4 * section->n_columns * section->n_points) {
        t4_code_head(bits, section, &room->runs, n_points);
        section->rows = room->runs.order == BY_LASER ? rows : room->rows;
        t4_code_coordinates(bits, section, room->patches, kernel);
        for (size_t column = 3; column < section->n_columns; column++)
            t4_code_column(bits, section, column, kernel);
        if (bits->has_failed) return 0;
        if (room->runs.order != BY_LASER) put_in_file_order(room, rows);
    }
    return t4_align_bits(bits) == bits->size_bytes;
}
