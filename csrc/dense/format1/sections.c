/* A blob is a row of sections, each the points of one sensor or points that fit no model. A section has one
 * stream for x, y and z, and one for each later column. */
#include "sections.h"

#include "../../t4core.h"
#include "coding.h"

size_t t4_dense1_workspace_bytes(size_t n_points) { return 64 + sizeof(Tables) + 2 * n_points; }

int t4_decode_sections(const uint8_t *blob, size_t blob_bytes, size_t n_points, size_t n_columns,
                       uint8_t *workspace, uint8_t *rows) {
    Tables *tables = (void *)(workspace + 64 - (uintptr_t)workspace % 64);
    uint8_t *lasers = (uint8_t *)(tables + 1), *moods = lasers + n_points;
    const uint8_t *in = blob, *limit = blob + blob_bytes;
    for (size_t begin = 0; begin < n_points;) {
        Section section = {rows + 4 * n_columns * begin, 0, n_columns, 1, lasers, moods};
        for (size_t column = 2; column < n_columns; column++) {
            Coder coder;
            if (!(in = t4_start_decoding(&coder, tables, in, limit))) return 0;
            if (column == 2) {
                section.n_points = read_bits(&coder, 32);
                if (!section.n_points || section.n_points > n_points - begin) return 0;
            }
            int is_valid =
                column == 2 ? t4_decode_points(&coder, &section) : t4_decode_column(&coder, &section, column);
            if (!is_valid || !t4_finish_decoding(&coder)) return 0;
        }
        begin += section.n_points;
    }
    return in == limit;
}
