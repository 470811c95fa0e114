/* COCO's run-length strings. A number is groups of five bits, the lowest first and the last one signed.
 * A run is its number plus the run two places before, except for the first three. */
#include "t4core.h"

enum { ZERO = '0', MORE = 0x20, SIGN = 0x10, BITS = 0x1F, GROUP_BITS = 5 };
enum { MAX_NUMBER_BITS = 6 * GROUP_BITS }; /* pycocotools decodes a number in an int */

t4_mask_status t4_count_mask(const uint8_t *string, size_t string_bytes, t4_mask_pixels *pixels) {
    int64_t number = 0, last = 0, before_last = 0;
    uint64_t all = 0, set = 0;
    size_t n_runs = 0;
    unsigned n_bits = 0;
    int is_impossible = 0;
    for (size_t i = 0; i < string_bytes; i++) {
        const unsigned group = (unsigned)(string[i] - ZERO);
        if (group > (MORE | BITS)) return T4_MASK_MALFORMED;
        if (n_bits == MAX_NUMBER_BITS) is_impossible = 1, n_bits = 0;
        if (group & MORE) {
            number |= (int64_t)(group & BITS) << n_bits;
            n_bits += GROUP_BITS;
            continue;
        }
        int64_t run = number + ((int64_t)(group ^ SIGN) - SIGN) * ((int64_t)1 << n_bits);
        if (n_runs > 2) run += before_last;
        if (run < 0 || run > T4_MAX_MASK_PIXELS) is_impossible = 1, run = 0;
        all += (uint64_t)run;
        set += n_runs++ % 2 * (uint64_t)run;
        before_last = last, last = run;
        number = n_bits = 0;
    }
    if (n_bits || !n_runs) return T4_MASK_MALFORMED;
    *pixels = (t4_mask_pixels){all, set};
    return is_impossible ? T4_MASK_IMPOSSIBLE_RUN : T4_MASK_SOUND;
}
