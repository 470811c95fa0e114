/* Building and describing a finite state entropy code (RFC 8878, section 4.1). */
#include "entropy_codes.h"

enum { MIN_LOG = 5 };

/* Shares out 2^log states in proportion to the counts, with at least one for each symbol in use. */
static void share_states(uint32_t *shares, const uint32_t *counts, uint32_t total, unsigned log) {
    int32_t spare = 1 << log;
    for (size_t s = 0; s < N_CODES; s++) {
        shares[s] = counts[s] ? (uint32_t)max_size(1, ((counts[s] << log) + total / 2) / total) : 0;
        spare -= (int32_t)shares[s];
    }
    while (spare != 0) { /* each correction goes where it gains most, or loses least */
        const int32_t change = spare > 0 ? 1 : -1;
        size_t best = N_CODES;
        for (size_t s = 0; s < N_CODES; s++) {
            if (shares[s] == 0 || (int32_t)shares[s] + change == 0) continue;
            if (best == N_CODES || change * ((int32_t)counts[s] * (2 * (int32_t)shares[best] + change) -
                                             (int32_t)counts[best] * (2 * (int32_t)shares[s] + change)) >
                                       0)
                best = s;
        }
        shares[best] += (uint32_t)change;
        spare -= change;
    }
}

static uint8_t *describe(const uint32_t *shares, unsigned log, uint8_t *out) {
    t4_bits bits = {out, log - MIN_LOG, 4};
    for (uint32_t s = 0, left = 1u << log; left > 0; left -= shares[s++]) {
        /* A share + 1 is at most left + 1. The patterns that this leaves over save small ones a bit. */
        const unsigned width = high_bit(left + 1);
        const uint32_t value = shares[s] + 1, n_short = (2u << width) - 2 - left;
        put_bits(&bits, value >> width ? value + n_short : value, width + (value >= n_short));
        if (shares[s] == 0) { /* how many more are 0, in threes */
            uint32_t n_more = 0;
            for (; shares[s + 1] == 0; s++) n_more++;
            for (; n_more >= 3; n_more -= 3) put_bits(&bits, 3, 2);
            put_bits(&bits, n_more, 2);
        }
        flush_bits(&bits);
    }
    return bits.out + (bits.n_pending != 0);
}

static void assign_states(t4_fse *code, const uint32_t *shares) {
    const uint32_t size = 1u << code->log, stride = size / 2 + size / 8 + 3;
    uint8_t in_order[1 << FSE_MAX_LOG], owners[1 << FSE_MAX_LOG];
    uint32_t next[N_CODES], n_dealt = 0;
    for (uint8_t s = 0; s < N_CODES; n_dealt += shares[s++]) {
        if (shares[s] == 0) continue;
        const uint32_t max_bits = code->log - high_bit((shares[s] - 1) | 1);
        code->symbols[s].bits_bias = (max_bits << 16) - (shares[s] << max_bits);
        code->symbols[s].first_state = (int32_t)n_dealt - (int32_t)shares[s];
        memset(in_order + n_dealt, s, shares[s]);
        next[s] = n_dealt;
    }
    for (uint32_t i = 0; i < size; i++) owners[i * stride & (size - 1)] = in_order[i];
    for (uint32_t state = 0; state < size; state++)
        code->states[next[owners[state]]++] = (uint16_t)(size + state);
}

uint8_t *t4_build_fse(t4_fse *code, const uint32_t *counts, unsigned max_log, uint8_t *out) {
    uint32_t total = 0, n_used = 0, shares[N_CODES];
    uint8_t last = 0;
    for (uint8_t s = 0; s < N_CODES; s++)
        if (counts[s]) total += counts[s], n_used++, last = s;
    if (n_used == 1) {
        memset(code, 0, sizeof *code);
        return put_bytes(out, last, 1);
    }
    /* Finer shares take longer to describe, which few symbols do not repay. */
    const size_t wanted = max_size(high_bit(total / 2 | 1), high_bit(n_used) + 1);
    code->log = (unsigned)min_size(max_size(wanted, MIN_LOG), max_log);
    share_states(shares, counts, total, code->log);
    assign_states(code, shares);
    return describe(shares, code->log, out);
}
