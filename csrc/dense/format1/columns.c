/* Predicting the columns after x, y and z from the last value of the same laser. */
#include "coding.h"

#define N_LEVELS 16     /* contexts for each mood */
#define ACTIVITY_STEP 8 /* sixteenths of a bit from one of those to the next */

typedef enum {
    CHANGES, /* for intensity */
    TRENDS,  /* the change of the change, for time */
    RUNS,    /* only where it changes, for ring */
    N_METHODS
} Method;

typedef struct {
    uint32_t value, change;
    Activity activity;
} History;

INLINE uint32_t bits_from(uint32_t number, uint32_t is_whole) {
    return is_whole ? bits_of_float((float)(int32_t)number) : ordered(number);
}

INLINE void read_each(Coder *coder, const Section *section, size_t column, uint32_t is_whole,
                      uint32_t has_trend) {
    History histories[MAX_LASERS] = {{0}};
    for (size_t point = 0; point < section->n_points; point++) {
        History *history = &histories[section->lasers[point]];
        unsigned mood = section->moods[point];
        uint32_t value = history->value + (has_trend && mood != REPEATED ? history->change : 0);
        unsigned context =
            mood * N_LEVELS + capped((history->activity + ACTIVITY_STEP - 1) / ACTIVITY_STEP, N_LEVELS);
        value += read_signed(coder, point % 2, context, mood == REPEATED ? NULL : &history->activity);
        if (has_trend && value != history->value) history->change = value - history->value;
        history->value = value;
        set_value(section, point, column, bits_from(value, is_whole));
    }
}

INLINE int read_runs(Coder *coder, const Section *section, size_t column, uint32_t is_whole) {
    uint32_t numbers[MAX_LASERS] = {0}, values[MAX_LASERS] = {0};
    for (size_t point = 0;; point++) {
        size_t end = point + read_number(coder, 0, 0, NULL);
        if (end > section->n_points) return 0;
        for (; point < end; point++) set_value(section, point, column, values[section->lasers[point]]);
        if (point == section->n_points) return 1;
        uint8_t laser = section->lasers[point];
        numbers[laser] += read_signed(coder, 1, 1, NULL);
        set_value(section, point, column, values[laser] = bits_from(numbers[laser], is_whole));
    }
}

int t4_decode_column(Coder *shared_coder, const Section *shared_section, size_t column) {
    /* Copies, which the compiler can tell that no written byte changes. */
    Coder coder = *shared_coder;
    const Section section = *shared_section;
    uint32_t is_whole = read_bits(&coder, 1);
    uint32_t method = read_bits(&coder, 2);
    int is_valid = method < N_METHODS;
    if (method == RUNS) is_valid = read_runs(&coder, &section, column, is_whole);
    else if (method == CHANGES && is_whole)
        read_each(&coder, &section, column, 1, 0); /* the usual case, compiled on its own */
    else read_each(&coder, &section, column, is_whole, method == TRENDS);
    *shared_coder = coder;
    return is_valid;
}
