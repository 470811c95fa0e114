/* A quick look at a chunk, which tells whether searching it for matches is worth the time. */
#pragma once

#include "tokens.h"

typedef enum {
    NOISE,   /* nothing to gain: the low bytes of most coordinates */
    SKEWED,  /* some bytes are commoner than others, but nothing repeats */
    RUNS,    /* most bytes equal the one before: signs and exponents */
    PATTERNS /* anything else */
} t4_texture;

typedef struct {
    size_t start, end, distance;
} t4_repeat;

enum { SAMPLE_BITS = 12, MAX_ANCHOR_BITS = 17 };

typedef struct {
    const uint8_t *content;
    size_t content_bytes, last_distance;
    unsigned anchor_bits;
    uint32_t samples[1 << SAMPLE_BITS];     /* words that were seen lately */
    uint32_t anchors[1 << MAX_ANCHOR_BITS]; /* a hash table of a few positions from the whole window */
} t4_survey;

void t4_start_survey(t4_survey *survey, const uint8_t *content, size_t content_bytes);

t4_texture t4_texture_of(t4_survey *survey, size_t start, size_t end);

/* Looks for a long copy of earlier content that covers the end of the chunk. It lies within one
 * block's reach of `start`. If there is none, the result starts and ends at `end`. */
t4_repeat t4_find_repeat(t4_survey *survey, size_t start, size_t end);
