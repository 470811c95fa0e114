/* Opening and closing the streams of the entropy coder.
 *
 * A stream is two uint32 sizes, the plain bits, the tables, the final states and the words.
 */
#include "rans.h"

#define N_SLOTS (1u << SLOT_BITS)
#define MAX_WEIGHT_CODE 63

/* Counts are stored as codes, two to an octave. */
static uint64_t weight_of(unsigned code) {
    return code < 4 ? code : (uint64_t)(2 + code % 2) << (code / 2 - 1);
}

/* Elias gamma code. A damaged one ends at 8 bits. */
static uint32_t read_gamma(Coder *coder) {
    unsigned n_bits = 0;
    while (n_bits < 8 && read_bits(coder, 1)) n_bits++;
    return (1u << n_bits | read_bits(coder, n_bits)) - 1;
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

/* Reads the table of one context. Returns 0 if it is malformed. */
static int read_table(Coder *coder, Share *shares) {
    unsigned codes[N_TOKENS] = {0}, n_tokens = read_gamma(coder), previous = 0;
    if (n_tokens > N_TOKENS) return 0;
    for (unsigned token = 0; token < n_tokens; token++) {
        previous += unfold(read_gamma(coder));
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
        if (!read_table(&table_bits, shares)) return NULL;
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
