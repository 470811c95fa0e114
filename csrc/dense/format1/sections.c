/* A blob is a row of sections, each the points of one sensor or points that fit no model. A section has one
 * stream for x, y and z, and one for each later column. */
#include "coding.h"

int t4_decode_sections(const uint8_t *blob, size_t blob_bytes, Section frame, Tables *tables) {
    const size_t n_points = frame.n_points, n_columns = frame.n_columns;
    const uint8_t *in = blob, *limit = blob + blob_bytes;
    for (size_t begin = 0; begin < n_points;) {
        Section section = {
            frame.rows + 4 * n_columns * begin, 0, n_columns, 1, frame.lasers, frame.moods, NULL};
        for (size_t column = 2; column < n_columns; column++) {
            Coder coder;
            if (!(in = t4_start_decoding(&coder, tables, in, limit))) return 0;
            if (column == 2) {
                section.n_points = code_bits(&coder, 1, 0, 32);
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
