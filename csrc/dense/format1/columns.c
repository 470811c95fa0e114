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

INLINE uint32_t number_of(uint32_t bits, uint32_t is_whole) {
    return is_whole ? (uint32_t)(int32_t)float_of(bits) : ordered(bits);
}

INLINE uint32_t bits_from(uint32_t number, uint32_t is_whole) {
    return is_whole ? bits_of_float((float)(int32_t)number) : ordered(number);
}

static uint32_t holds_whole_numbers(const Section *section, size_t column) {
    for (size_t point = 0; point < section->n_points; point++) {
        uint32_t bits = value_at(section, point, column);
        if (!(magnitude(float_of(bits)) < 0x1p31) || bits_from(number_of(bits, 1), 1) != bits) return 0;
    }
    return 1;
}

static Method best_method(const Section *section, size_t column, uint32_t is_whole) {
    History histories[MAX_LASERS] = {{0}};
    size_t n_changes = 0, change_bits = 0, trend_bits = 0;
    for (size_t point = 0; point < section->n_points; point++) {
        History *history = &histories[section->lasers[point]];
        uint32_t change = number_of(value_at(section, point, column), is_whole) - history->value;
        n_changes += change != 0;
        change_bits += (size_t)bit_length(fold(change));
        trend_bits += (size_t)bit_length(fold(change - history->change));
        history->value += change;
        history->change = change ? change : history->change;
    }
    return n_changes <= section->n_points / 50 ? RUNS : trend_bits < change_bits ? TRENDS : CHANGES;
}

INLINE void code_each(Coder *coder, int decoding, const Section *section, size_t column, uint32_t is_whole,
                      uint32_t has_trend) {
    History histories[MAX_LASERS] = {{0}};
    for (size_t point = 0; point < section->n_points; point++) {
        History *history = &histories[section->lasers[point]];
        unsigned mood = section->moods[point];
        uint32_t guess = history->value + (has_trend && mood != REPEATED ? history->change : 0);
        uint32_t miss = decoding ? 0 : number_of(value_at(section, point, column), is_whole) - guess;
        unsigned context =
            mood * N_LEVELS + capped((history->activity + ACTIVITY_STEP - 1) / ACTIVITY_STEP, N_LEVELS);
        miss = code_signed(coder, decoding, point % 2, context, miss,
                           mood == REPEATED ? NULL : &history->activity);
        if (has_trend && guess + miss != history->value) history->change = guess + miss - history->value;
        history->value = guess + miss;
        if (decoding) set_value(section, point, column, bits_from(history->value, is_whole));
    }
}

INLINE int code_runs(Coder *coder, int decoding, const Section *section, size_t column, uint32_t is_whole) {
    uint32_t numbers[MAX_LASERS] = {0}, values[MAX_LASERS] = {0};
    for (size_t point = 0;;) {
        size_t end = point;
        while (!decoding && end < section->n_points &&
               value_at(section, end, column) == values[section->lasers[end]])
            end++;
        end = point + code_number(coder, decoding, 0, 0, (uint32_t)(end - point), NULL);
        if (end > section->n_points) return 0;
        for (point = decoding ? point : end; point < end; point++)
            set_value(section, point, column, values[section->lasers[point]]);
        if (point == section->n_points) return 1;
        uint32_t *number = &numbers[section->lasers[point]], *value = &values[section->lasers[point]];
        uint32_t change = decoding ? 0 : number_of(value_at(section, point, column), is_whole) - *number;
        *number += code_signed(coder, decoding, 1, 1, change, NULL);
        *value = bits_from(*number, is_whole);
        if (decoding) set_value(section, point, column, *value);
        point++;
    }
}

INLINE int code_column(Coder *shared_coder, int decoding, const Section *shared_section, size_t column) {
    /* Copies, which the compiler can tell that no written byte changes. */
    Coder coder = *shared_coder;
    const Section section = *shared_section;
    uint32_t is_whole = code_bits(&coder, decoding, !decoding && holds_whole_numbers(&section, column), 1);
    uint32_t method = code_bits(&coder, decoding, decoding ? 0 : best_method(&section, column, is_whole), 2);
    int is_valid = method < N_METHODS;
    if (method == RUNS) is_valid = code_runs(&coder, decoding, &section, column, is_whole);
    else if (method == CHANGES && is_whole)
        code_each(&coder, decoding, &section, column, 1, 0); /* the usual case, compiled on its own */
    else code_each(&coder, decoding, &section, column, is_whole, method == TRENDS);
    *shared_coder = coder;
    return is_valid;
}

void t4_encode_column(Coder *coder, const Section *section, size_t column) {
    code_column(coder, 0, section, column);
}

int t4_decode_column(Coder *coder, const Section *section, size_t column) {
    return code_column(coder, 1, section, column);
}
