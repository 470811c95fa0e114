/* The two ways to find a chunk's matches. Both take chunks in order, as `begin` of emitter.h does,
 * and remember what they saw in all planes. */
#ifndef T4_PARSERS_H
#define T4_PARSERS_H

#include "kernels.h"

enum { MAX_CHUNK_BYTES = 8192, RUN_HASH_BITS = 13, FIRST_HASH_BITS = 18, SECOND_HASH_BITS = 18 };

/* It starts as all zeros. */
typedef struct {
    uint32_t last_seen[1 << RUN_HASH_BITS];
} t4_run_parser;

/* Works run by run instead of byte by byte, for content that has few of them. */
void t4_parse_runs(t4_run_parser *parser, const uint8_t *content, t4_tokens *chunk);

typedef struct {
    const t4_kernels *kernels;
    t4_segment segment;
    uint32_t first[1 << FIRST_HASH_BITS], second[1 << SECOND_HASH_BITS]; /* where keys were last seen */
    uint32_t pairs[1 << 16];
} t4_path_parser;

void t4_start_path_parser(t4_path_parser *parser, const t4_kernels *kernels, const uint8_t *content);

/* The cheapest tokens, supposing that symbols are about as frequent as in `expected`. */
void t4_parse_cheapest(t4_path_parser *parser, const t4_counts *expected, t4_tokens *chunk);

#endif
