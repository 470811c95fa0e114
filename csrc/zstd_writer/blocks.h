/* Writing a zstd frame (RFC 8878, section 3.1.1). Each function returns the end of what it wrote. */
#pragma once

#include "tokens.h"

enum { FRAME_HEADER_BYTES = 10, BLOCK_HEADER_BYTES = 3, CHECKSUM_BYTES = 4 };

/* The room that t4_put_block needs, in case its attempt at compression turns out worse than none. */
enum { BLOCK_ROOM_BYTES = 4 * MAX_BLOCK_BYTES };

uint8_t *t4_put_frame_header(size_t content_bytes, uint8_t *out);

uint8_t *t4_put_raw_block(const uint8_t *bytes, size_t n_bytes, int is_last, uint8_t *out);

/* Writes the tokens, or the content that they stand for if that is no larger. */
uint8_t *t4_put_block(const uint8_t *content, const t4_tokens *tokens, int is_last, uint8_t *out);
