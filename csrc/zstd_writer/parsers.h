/* The two ways to find a chunk's matches. Both take chunks in the order of the content, prepared as for
 * `begin` in emitter.h, and both can find matches in earlier planes. */
#pragma once

#include "../t4core.h"
#include "solver.h"

enum { RUN_HASH_BITS = 13 };

/* The caller sets it to all zeros before each frame. */
typedef struct {
    uint32_t last_seen[1 << RUN_HASH_BITS];
} t4_run_parser;

/* Works run by run instead of byte by byte, for content that has few of them. */
void t4_parse_runs(t4_run_parser *parser, const uint8_t *content, t4_tokens *chunk);

typedef struct {
    uint32_t position, length, distance;
} t4_match;

enum { N_EMPTY_MATCHES = 2 }; /* before those of a chunk, so that every match has two before it */

typedef struct {
    t4_problem problem;
    t4_solver *solve;
    t4_match matches[N_EMPTY_MATCHES + MAX_CHUNK_BYTES / MIN_MATCH];
} t4_path_parser;

void t4_start_path_parser(t4_path_parser *parser, t4_kernel kernel, const uint8_t *content,
                          size_t content_bytes);

/* The cheapest tokens, supposing that symbols are about as frequent as in `expected`. */
void t4_parse_cheapest(t4_path_parser *parser, const t4_counts *expected, t4_tokens *chunk);
