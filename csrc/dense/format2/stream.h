/* The entropy coder: rANS with one 32-bit state for each lane, and one run of 16-bit words for them all.
 *
 * A number is a token, whose cost depends on a context, and the plain bits that the token leaves open. Each
 * step is taken by all lanes in turn. A writer first records the steps, since it has to count the tokens and
 * then to work backwards. A record has one word for each lane: the token's place in Tables.of_token, or else
 * IS_PLAIN, a number of bits times 2^16, and those bits.
 */
#pragma once

#include "lanes.h"

#define STATE_FLOOR 0x10000u
#define IS_PLAIN 0x80000000u
#define MAX_STEP_BYTES (2 * N_LANES)
#define MAX_ROUND_BYTES (MAX_RECORDS_PER_ROUND * MAX_STEP_BYTES + 2 * WIDTH)

typedef struct {
    Lanes states;
    Shuffles shuffles;
    Bits *bits;
    Section *section;
    unsigned n_contexts;
    size_t position; /* of the next word at the start of the round */
    const uint8_t *round_start;
    uint8_t
        last_bytes[MAX_ROUND_BYTES]; /* of the blob, with zeros after them, so that a round needs no checks */
} Stream;

/* What changes with every step. It is kept apart so that it can stay in registers. */
typedef struct {
    Stream *stream;
    int is_writing;
    const uint32_t *slots;
    const uint8_t *in;
    uint32_t *record;
} Coder;

/* A number in each lane. Until its rest is coded, a reader has in `values` only the start of its table, and
 * then its top. */
typedef struct {
    Lanes values, n_bits;
} Numbers;

static void lay_shuffles(Shuffles *shuffles) {
    memset(shuffles, 0, sizeof *shuffles);
    for (unsigned set = 0; WIDTH <= 8 && set < 1 << WIDTH; set++) {
        unsigned n_left_out = WIDTH - (unsigned)__builtin_popcount(set);
        for (uint8_t lane = 0, place = 0; lane < WIDTH; lane++) {
            if (!(set >> lane & 1)) continue;
            shuffles->packed[set][n_left_out + place] = lane;
            shuffles->spread[set][lane] = place++;
        }
    }
}

static void read_stream_head(Stream *stream) {
    Bits *bits = stream->bits;
    t4_code_tables(bits, &stream->section->tables, stream->n_contexts);
    const size_t states_bytes = 4 * stream->section->n_lanes;
    stream->position = t4_align_bits(bits) + states_bytes;
    EACH_GROUP(g) stream->states.w[g] = words(STATE_FLOOR);
    if ((bits->has_failed |= stream->position > bits->size_bytes)) return;
    memcpy(&stream->states, bits->in + t4_align_bits(bits), states_bytes);
    EACH_GROUP(g) bits->has_failed |= any(stream->states.w[g] < STATE_FLOOR);
}

INLINE Coder start_stream(Stream *stream, Bits *bits, int writing, Section *section, unsigned n_contexts) {
    stream->bits = bits, stream->section = section, stream->n_contexts = n_contexts;
    lay_shuffles(&stream->shuffles);
    if (!writing) read_stream_head(stream);
    return (Coder){stream, writing, section->tables.of_slot, NULL, section->records};
}

INLINE void start_steps(Coder *coder) {
    Stream *stream = coder->stream;
    if (coder->is_writing) return;
    const size_t n_left = stream->bits->size_bytes - stream->position;
    coder->in = stream->bits->in + stream->position;
    if (RARELY(n_left < MAX_ROUND_BYTES))
        coder->in = memcpy(memset(stream->last_bytes, 0, MAX_ROUND_BYTES), coder->in, n_left);
    stream->round_start = coder->in;
}

INLINE void finish_steps(Coder *coder) {
    Stream *stream = coder->stream;
    if (coder->is_writing) return;
    stream->position += (size_t)(coder->in - stream->round_start);
    stream->bits->has_failed |= stream->position > stream->bits->size_bytes;
}

INLINE Words low_bits(Words value, Words n_bits) { return value & ((words(1) << n_bits) - 1); }

INLINE void store_record(Coder *coder, Words value) {
    store_words(coder->record, value);
    coder->record += WIDTH;
}

/* The number's lowest `shift` bits are plain whatever its token. In the context IDLE it is 0, and has no
 * shift. */
INLINE void code_token(Coder *coder, int g, Words context, Words shift, Numbers *numbers) {
    if (coder->is_writing) {
        Words top = (numbers->values.w[g] &= (Words)(context != IDLE)) >> shift;
        /* A float32 holds the length of a number and its second bit, if the number is short enough. */
        Ints is_wide = top >> 24 != 0, is_plain = top < PLAIN_TOKENS;
        Ints size = half_octaves(to_floats((Ints)pick(is_wide, top >> 8, top))) + (is_wide & 16);
        numbers->n_bits.w[g] = (Words)(~is_plain & ((size >> 1) - 1)) + shift;
        store_record(coder, context * N_TOKENS + pick(is_plain, top, (Words)size + 8));
        return;
    }
    numbers->values.w[g] = context << SLOT_BITS;
    numbers->n_bits.w[g] = shift;
}

/* A reader takes the tokens of all lanes at once, so that their waits for the tables overlap. */
INLINE void take_tokens(Coder *coder, Numbers *numbers) {
    Lanes *states = &coder->stream->states, slots, entries;
    EACH_GROUP(g) slots.w[g] = numbers->values.w[g] | states->w[g] % N_SLOTS;
    EACH_GROUP(g) entries.w[g] = gather(coder->slots, slots.w[g]);
    EACH_GROUP(g) {
        const Words entry = entries.w[g], count = (entry >> ENTRY_COUNT_SHIFT) % (2 * N_SLOTS);
        states->w[g] = pull_words(&coder->stream->shuffles,
                                  count * (states->w[g] >> SLOT_BITS) + entry % N_SLOTS, &coder->in);
        numbers->values.w[g] = entry >> ENTRY_TOP_SHIFT;
        numbers->n_bits.w[g] += (entry >> ENTRY_N_BITS_SHIFT) % 32;
    }
}

/* Up to 16 bits. */
INLINE Words code_plain_bits(Coder *coder, int g, Words value, Words n_bits) {
    if (coder->is_writing) {
        store_record(coder, IS_PLAIN | n_bits << 16 | low_bits(value, n_bits));
        return value;
    }
    Words state = coder->stream->states.w[g];
    coder->stream->states.w[g] = pull_words(&coder->stream->shuffles, state >> n_bits, &coder->in);
    return low_bits(state, n_bits);
}

/* The lowest 16 plain bits of a number in all lanes, and then the others. Only a forged one has more than 31.
 */
INLINE void code_long_rest(Coder *coder, Numbers *numbers) {
    Lanes low;
    Ints is_long = {0};
    EACH_GROUP(g) {
        Words n_bits = numbers->n_bits.w[g] = capped(numbers->n_bits.w[g], 31);
        low.w[g] = code_plain_bits(coder, g, numbers->values.w[g], capped(n_bits, 16));
        if (!coder->is_writing) numbers->values.w[g] = numbers->values.w[g] << n_bits | low.w[g];
        is_long |= (Ints)n_bits > 16;
    }
    if (!any(is_long)) return;
    EACH_GROUP(g) {
        Words high = code_plain_bits(coder, g, numbers->values.w[g] >> 16,
                                     (Words)higher(numbers->n_bits.i[g] - 16, ints(0)));
        if (!coder->is_writing) numbers->values.w[g] |= high << 16;
    }
}

/* Completes `count` numbers after code_token. Their plain bits come last, and mostly all fit in one step. */
INLINE void code_rests(Coder *coder, Numbers *numbers, int count) {
    Lanes totals;
    Ints most = {0};
    for (int i = 0; !coder->is_writing && i < count; i++) take_tokens(coder, &numbers[i]);
    EACH_GROUP(g) {
        totals.w[g] = numbers[0].n_bits.w[g];
        for (int i = 1; i < count; i++) totals.w[g] += numbers[i].n_bits.w[g];
        most = higher(most, totals.i[g]);
    }
    if (!any(most > 0)) return;
    if (RARELY(any(most > 16))) {
        for (int i = 0; i < count; i++) code_long_rest(coder, &numbers[i]);
        return;
    }
    EACH_GROUP(g) {
        Words bits = {0};
        for (int i = count; coder->is_writing && i--;)
            bits = bits << numbers[i].n_bits.w[g] | low_bits(numbers[i].values.w[g], numbers[i].n_bits.w[g]);
        bits = code_plain_bits(coder, g, bits, totals.w[g]);
        for (int i = 0; !coder->is_writing && i < count; i++) {
            Words n_bits = numbers[i].n_bits.w[g];
            numbers[i].values.w[g] =
                numbers[i].values.w[g] << n_bits | (i + 1 < count ? low_bits(bits, n_bits) : bits);
            bits >>= n_bits;
        }
    }
}

/* The quotient is below 2^22, so that float32 finds it to within one. */
INLINE Words quotient(Words state, Words count) {
    Floats half = to_floats((Ints)(state >> 1));
    Words guess = (Words) __builtin_convertvector((half + half) / to_floats((Ints)count), Ints);
    Ints rest = (Ints)(state - guess * count);
    return guess + (Words)(rest < 0) - (Words)(rest >= (Ints)count);
}

/* Undoes a reader's step. */
INLINE uint8_t *write_step(Stream *stream, const uint32_t *record, uint8_t *out) {
    for (int g = record[0] & IS_PLAIN ? N_GROUPS : 0; g--;) {
        Words word = load_words(record + g * WIDTH), n_bits = word >> 16 & 31, state = stream->states.w[g];
        state = push_words(&stream->shuffles, state, state >> 16 >> (16 - n_bits) != 0, &out);
        stream->states.w[g] = state << n_bits | (word & 0xFFFF);
    }
    for (int g = record[0] & IS_PLAIN ? 0 : N_GROUPS; g--;) {
        Words entry = gather(stream->section->tables.of_token, load_words(record + g * WIDTH));
        Words count = entry >> ENTRY_COUNT_SHIFT, state = stream->states.w[g];
        state = push_words(&stream->shuffles, state, (Ints)(state >> (32 - SLOT_BITS)) >= (Ints)count, &out);
        stream->states.w[g] = state + quotient(state, count) * (N_SLOTS - count) + entry % N_SLOTS;
    }
    return out;
}

/* The words are made last to first, at the end of the room, and moved into place afterwards. */
static void write_stream(Stream *stream, const uint32_t *records_end) {
    Bits *bits = stream->bits;
    const uint32_t *const records = stream->section->records;
    uint32_t *counts =
        memset(stream->section->tables.of_token, 0, stream->n_contexts * N_TOKENS * sizeof *counts);
    for (const uint32_t *record = records; record < records_end; record += N_LANES)
        for (int lane = record[0] & IS_PLAIN ? 0 : N_LANES; lane--;) counts[record[lane]]++;
    t4_code_tables(bits, &stream->section->tables, stream->n_contexts);
    uint8_t *const start = bits->out + t4_align_bits(bits), *const end = bits->out + bits->size_bytes,
                   *out = end;
    EACH_GROUP(g) stream->states.w[g] = words(STATE_FLOOR);
    for (const uint32_t *record = records_end; record > records;) {
        if ((bits->has_failed |= (size_t)(out - start) < MAX_STEP_BYTES + sizeof stream->states)) return;
        out = write_step(stream, record -= N_LANES, out);
    }
    if (bits->has_failed) return;
    const size_t states_bytes = 4 * stream->section->n_lanes;
    memcpy(start, &stream->states, states_bytes);
    memmove(start + states_bytes, out, (size_t)(end - out));
    bits->position += 8 * (uint64_t)(states_bytes + (size_t)(end - out));
}

INLINE void finish_stream(Coder *coder) {
    Stream *stream = coder->stream;
    if (coder->is_writing) write_stream(stream, coder->record);
    if (coder->is_writing || stream->bits->has_failed) return;
    EACH_GROUP(g) stream->bits->has_failed |= any(stream->states.w[g] != STATE_FLOOR);
    stream->bits->position = 8 * (uint64_t)stream->position;
}
