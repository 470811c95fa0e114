/* Streams of the entropy coder: counting tokens, storing the tables, and running rANS backwards.
 *
 * A stream is two uint32 sizes, the plain bits, the tables, the final states and the words.
 */
#include "rans.h"

#define N_SLOTS (1u << SLOT_BITS)
#define MAX_WEIGHT_CODE 63
#define MAX_TABLES_BYTES (N_CONTEXTS * (N_TOKENS + 1) * 2)

/* Counts are stored as codes, two to an octave. */
static uint64_t weight_of(unsigned code) {
    return code < 4 ? code : (uint64_t)(2 + code % 2) << (code / 2 - 1);
}

static unsigned code_of(uint32_t count) {
    unsigned code = 0;
    while (code < MAX_WEIGHT_CODE && weight_of(code) + weight_of(code + 1) < 2 * (uint64_t)count) code++;
    return code;
}

/* Elias gamma code. A damaged one ends at 8 bits. */
static uint32_t code_gamma(Coder *coder, int decoding, uint32_t value) {
    unsigned n_bits = 0;
    value++;
    while (n_bits < 8 && code_bits(coder, decoding, value >> (n_bits + 1) != 0, 1)) n_bits++;
    return (1u << n_bits | code_bits(coder, decoding, value & ((1u << n_bits) - 1), n_bits)) - 1;
}

/* Each token with a weight gets one slot and its part of the rest. What is left goes to the heaviest. */
static void share_slots(const unsigned *codes, unsigned n_tokens, Share *shares) {
    uint64_t total = 0;
    unsigned n_spare = N_SLOTS, n_left = N_SLOTS, heaviest = 0, next = 0;
    memset(shares, 0, N_TOKENS * sizeof *shares);
    for (unsigned token = 0; token < n_tokens; token++) {
        total += weight_of(codes[token]);
        n_spare -= codes[token] != 0;
        heaviest = codes[token] > codes[heaviest] ? token : heaviest;
    }
    for (unsigned token = 0; token < n_tokens; token++) {
        shares[token].n_slots = (uint16_t)(codes[token] ? 1 + weight_of(codes[token]) * n_spare / total : 0);
        n_left -= shares[token].n_slots;
    }
    shares[heaviest].n_slots += (uint16_t)n_left;
    for (unsigned token = 0; token < n_tokens; next += shares[token++].n_slots)
        shares[token].first_slot = (uint16_t)next;
}

/* Codes the table of one context, from `counts` when encoding. Returns 0 if it is malformed. */
static int code_table(Coder *coder, int decoding, const uint32_t *counts, Share *shares) {
    unsigned codes[N_TOKENS] = {0}, n_tokens = 0, previous = 0;
    for (unsigned token = 0; !decoding && token < N_TOKENS; token++)
        if ((codes[token] = code_of(counts[token]))) n_tokens = token + 1;
    if ((n_tokens = code_gamma(coder, decoding, n_tokens)) > N_TOKENS) return 0;
    for (unsigned token = 0; token < n_tokens; token++) {
        previous += unfold(code_gamma(coder, decoding, fold(codes[token] - previous)));
        if ((codes[token] = previous) > MAX_WEIGHT_CODE) return 0;
    }
    share_slots(codes, n_tokens, shares);
    return 1;
}

/* Below PLAIN_TOKENS a number is its own token. From there on, two tokens share each octave. */
static void describe_tokens(Tables *tables) {
    for (unsigned token = 0; token < N_TOKENS; token++) {
        unsigned n_bits = token < PLAIN_TOKENS ? 0 : token / 2 - 5;
        unsigned n_tail_bits = n_bits < MAX_TAIL_BITS ? n_bits : MAX_TAIL_BITS;
        uint32_t least = n_bits ? (2 + token % 2) << n_bits : token;
        tables->tokens[token] = (Token){least, (uint16_t)((1u << n_tail_bits) - 1), (uint8_t)n_tail_bits,
                                        (uint8_t)(n_bits - n_tail_bits)};
        tables->sizes[token] = (uint16_t)(16 * bit_length(least));
    }
}

Coder t4_start_encoding(Tables *tables, Record *records, uint8_t *bits) {
    describe_tokens(tables);
    return (Coder){.tables = tables, .first_record = records, .next_record = records, .bits_out = bits};
}

static int put(uint8_t **out, const uint8_t *limit, const void *data, size_t size) {
    if (size > (size_t)(limit - *out)) return 0;
    memmove(*out, data, size);
    *out += size;
    return 1;
}

uint8_t *t4_finish_encoding(Coder *coder, uint8_t *out, const uint8_t *limit) {
    uint32_t counts[N_CONTEXTS][128] = {{0}};
    for (const Record *record = coder->first_record; record < coder->next_record; record++)
        counts[record->context][record->token]++;
    uint8_t table_bits[MAX_TABLES_BYTES + STREAM_SLACK];
    Coder tables = {.bits_out = table_bits};
    for (unsigned context = 0; context < N_CONTEXTS; context++)
        code_table(&tables, 0, counts[context], coder->tables->shares[context]);

    /* The words are made last to first, at the end of the room, and moved into place afterwards. */
    uint8_t *const words_end = out + (limit - out), *words = words_end;
    uint64_t states[N_LANES] = {STATE_FLOOR, STATE_FLOOR, STATE_FLOOR, STATE_FLOOR};
    for (const Record *record = coder->next_record; record > coder->first_record;) {
        record--;
        Share share = coder->tables->shares[record->context][record->token];
        unsigned n_tail_bits = coder->tables->tokens[record->token].n_tail_bits;
        uint64_t state = states[record->lane];
        if (state >> (63 - SLOT_BITS - n_tail_bits) >= share.n_slots) {
            if (words - out < 4) return NULL;
            memcpy(words -= 4, &(uint32_t){(uint32_t)state}, 4);
            state >>= 32;
        }
        state = state << n_tail_bits | record->tail;
        states[record->lane] =
            (state / share.n_slots << SLOT_BITS) + state % share.n_slots + share.first_slot;
    }
    size_t words_bytes = (size_t)(words_end - words), bits_bytes = (coder->bit_count + 7) / 8;
    size_t tables_bytes = (tables.bit_count + 7) / 8;
    uint32_t sizes[2] = {(uint32_t)bits_bytes, (uint32_t)(tables_bytes + sizeof states + words_bytes)};
    int fits = put(&out, words, sizes, sizeof sizes) && put(&out, words, coder->bits_out, bits_bytes) &&
               put(&out, words, table_bits, tables_bytes) && put(&out, words, states, sizeof states) &&
               put(&out, limit, words, words_bytes);
    return fits ? out : NULL;
}

const uint8_t *t4_start_decoding(Coder *coder, Tables *tables, const uint8_t *in, const uint8_t *limit) {
    uint32_t sizes[2];
    if ((size_t)(limit - in) < sizeof sizes) return NULL;
    memcpy(sizes, in, sizeof sizes);
    in += sizeof sizes;
    if ((uint64_t)sizes[0] + sizes[1] > (uint64_t)(limit - in)) return NULL;
    *coder = (Coder){.tables = tables, .bits_in = in, .bit_limit = 8 * (uint64_t)sizes[0]};
    in += sizes[0];

    /* The states come after both kinds of bits, so that reading those never leaves the stream. */
    if (sizes[1] < sizeof coder->states) return NULL;
    describe_tokens(tables);
    Coder table_bits = {.bits_in = in, .bit_limit = 8 * (uint64_t)(sizes[1] - sizeof coder->states)};
    for (unsigned context = 0; context < N_CONTEXTS; context++) {
        Share *shares = tables->shares[context];
        if (!code_table(&table_bits, 1, NULL, shares)) return NULL;
        for (unsigned token = 0; token < N_TOKENS; token++)
            if (shares[token].n_slots)
                memset(tables->token_at[context] + shares[token].first_slot, (int)token,
                       shares[token].n_slots);
    }
    uint64_t tables_bytes = (table_bits.bit_count + 7) / 8;
    if (tables_bytes + sizeof coder->states > sizes[1] || (sizes[1] - tables_bytes) % 4) return NULL;
    memcpy(coder->states, in + tables_bytes, sizeof coder->states);
    coder->word = in + tables_bytes + sizeof coder->states;
    return coder->words_end = in + sizes[1];
}

int t4_finish_decoding(const Coder *coder) {
    for (int lane = 0; lane < N_LANES; lane++)
        if (coder->states[lane] != STATE_FLOOR) return 0;
    return coder->word == coder->words_end && (coder->bit_count + 7) / 8 == coder->bit_limit / 8;
}
