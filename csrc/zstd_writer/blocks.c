/* The headers, literals and sequences of zstd blocks, and the tables that RFC 8878 fixes for them. */
#include "blocks.h"

#include "entropy_codes.h"

const uint8_t t4_extra_bits[N_FIELDS][N_CODES] = {
    [LITERAL_LENGTH] = {[16] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
    [MATCH_LENGTH] = {[32] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
};

const uint8_t t4_literal_length_codes[64] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                             16, 16, 17, 17, 18, 18, 19, 19, 20, 20, 20, 20, 21, 21, 21, 21,
                                             22, 22, 22, 22, 22, 22, 22, 22, 23, 23, 23, 23, 23, 23, 23, 23,
                                             24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24};

const uint8_t t4_match_length_codes[128] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31, 32, 32, 33, 33, 34, 34, 35, 35, 36, 36, 36, 36, 37, 37, 37, 37, 38, 38, 38, 38,
    38, 38, 38, 38, 39, 39, 39, 39, 39, 39, 39, 39, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40,
    40, 40, 41, 41, 41, 41, 41, 41, 41, 41, 41, 41, 41, 41, 41, 41, 41, 41, 42, 42, 42, 42, 42, 42, 42, 42,
    42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42, 42};

/* The type of a block, of its literals, or of the code for one field. */
enum { RAW, ONE_SYMBOL, COMPRESSED };

uint8_t *t4_put_frame_header(size_t content_bytes, uint8_t *out) {
    enum { SIZE_IN_FOUR_BYTES = 0x80, HAS_CHECKSUM = 0x04 };
    static const uint32_t ZSTD_MAGIC = 0xFD2FB528;
    out = put_bytes(out, ZSTD_MAGIC, 4);
    *out++ = SIZE_IN_FOUR_BYTES | HAS_CHECKSUM;
    *out++ = (WINDOW_LOG - 10) << 3;
    return put_bytes(out, content_bytes, 4);
}

static uint8_t *put_plain_literals(const t4_tokens *tokens, uint8_t *out) {
    const size_t n = tokens->n_literals;
    const size_t type = n > 0 && tokens->counts.literals[tokens->literals[0]] == n ? ONE_SYMBOL : RAW;
    if (n < 1 << 5) out = put_bytes(out, type | n << 3, 1);
    else if (n < 1 << 12) out = put_bytes(out, type | 1 << 2 | n << 4, 2);
    else out = put_bytes(out, type | 3 << 2 | n << 4, 3);
    const size_t n_stored = type == RAW ? n : 1;
    memcpy(out, tokens->literals, n_stored);
    return out + n_stored;
}

/* Returns NULL if a Huffman code saves too little for the time that it takes to read. */
static uint8_t *put_coded_literals(const t4_tokens *tokens, uint8_t *out) {
    /* The header has two sizes of 10, 14 or 18 bits. The shortest kind goes with a single stream. */
    const size_t n = tokens->n_literals, format = n < 1 << 10 ? 0 : n < 1 << 14 ? 2 : 3;
    const size_t header_bytes = format ? format + 2 : 3, size_bits = 4 * header_bytes - 2;
    t4_huffman code;
    uint8_t *body = out + header_bytes, *end = t4_build_huffman(&code, tokens->counts.literals, body);
    if (!end) return NULL;

    if (format == 0) {
        end = t4_put_huffman(&code, tokens->literals, n, end);
    } else {
        const size_t share = (n + 3) / 4;
        uint8_t *stream_sizes = end;
        end += 3 * 2;
        for (size_t i = 0; i < 4; i++) {
            uint8_t *stream = end;
            end = t4_put_huffman(&code, tokens->literals + i * share, min_size(share, n - i * share), stream);
            if (i < 3) stream_sizes = put_bytes(stream_sizes, (size_t)(end - stream), 2);
        }
    }
    if (end >= out + n - n / 64) return NULL;
    put_bytes(out, COMPRESSED | format << 2 | n << 4 | (uint64_t)(end - body) << (4 + size_bits),
              header_bytes);
    return end;
}

HOT static uint8_t *put_sequences(const t4_tokens *tokens, uint8_t *out) {
    const size_t n = tokens->n_sequences;
    if (n >= 0x7F00) out = put_bytes(out, 0xFF | (n - 0x7F00) << 8, 3);
    else if (n >= 0x80) out = put_bytes(out, 0x80 | n >> 8 | n << 8, 2);
    else out = put_bytes(out, n, 1);
    if (n == 0) return out;

    const t4_sequence *first = tokens->sequences, *sequence = first + n - 1;
    t4_fse codes[N_FIELDS];
    uint32_t states[N_FIELDS];
    uint8_t *types = out++;
    *types = 0;
    for (size_t field = 0; field < N_FIELDS; field++) {
        /* Offsets may not have the largest table, and for few lengths it is not worth the reader's time. */
        const unsigned max_log = field == OFFSET || n < 4096 ? FSE_MAX_LOG - 1 : FSE_MAX_LOG;
        out = t4_build_fse(&codes[field], tokens->counts.codes[field], max_log, out);
        *types |= (uint8_t)((codes[field].log ? COMPRESSED : ONE_SYMBOL) << (6 - 2 * field));
        states[field] = fse_start(&codes[field], sequence->codes[field]);
    }

    static const size_t state_order[N_FIELDS] = {OFFSET, MATCH_LENGTH, LITERAL_LENGTH};
    t4_bits bits = {out, 0, 0};
    for (;;) {
        const uint8_t *code = sequence->codes;
        const uint32_t *value = sequence->values;
        if (code[LITERAL_LENGTH] >= 16 || code[MATCH_LENGTH] >= 32) { /* short lengths have no extra bits */
            flush_bits(&bits);
            put_low_bits(&bits, value[LITERAL_LENGTH], t4_extra_bits[LITERAL_LENGTH][code[LITERAL_LENGTH]]);
            put_low_bits(&bits, value[MATCH_LENGTH], t4_extra_bits[MATCH_LENGTH][code[MATCH_LENGTH]]);
        }
        put_low_bits(&bits, value[OFFSET], code[OFFSET]);
        flush_bits(&bits);
        if (sequence == first) break;
        sequence--;
        for (size_t i = 0; i < N_FIELDS; i++) {
            const size_t field = state_order[i];
            states[field] = fse_put(&bits, &codes[field], states[field], sequence->codes[field]);
        }
    }
    put_low_bits(&bits, states[MATCH_LENGTH], codes[MATCH_LENGTH].log);
    put_low_bits(&bits, states[OFFSET], codes[OFFSET].log);
    put_low_bits(&bits, states[LITERAL_LENGTH], codes[LITERAL_LENGTH].log);
    return end_bits(&bits);
}

static uint8_t *put_block_header(size_t type, size_t n_bytes, int is_last, uint8_t *out) {
    return put_bytes(out, n_bytes << 3 | type << 1 | (is_last != 0), BLOCK_HEADER_BYTES);
}

uint8_t *t4_put_raw_block(const uint8_t *bytes, size_t n_bytes, int is_last, uint8_t *out) {
    memcpy(put_block_header(RAW, n_bytes, is_last, out), bytes, n_bytes);
    return out + BLOCK_HEADER_BYTES + n_bytes;
}

uint8_t *t4_put_block(const uint8_t *content, const t4_tokens *tokens, int is_last, uint8_t *out) {
    uint8_t *body = out + BLOCK_HEADER_BYTES, *end = put_coded_literals(tokens, body);
    end = put_sequences(tokens, end ? end : put_plain_literals(tokens, body));
    const size_t raw_bytes = tokens->end - tokens->start, coded_bytes = (size_t)(end - body);
    if (coded_bytes >= raw_bytes) return t4_put_raw_block(content + tokens->start, raw_bytes, is_last, out);
    put_block_header(COMPRESSED, coded_bytes, is_last, out);
    return end;
}
