/* The tables of the entropy coder: for each context, the share of the slots that each token has. */
#pragma once

#include "bits.h"

#define SLOT_BITS 10
#define N_SLOTS (1u << SLOT_BITS)
#define N_TOKENS 72
#define PLAIN_TOKENS 16 /* below this, a number is its own token */
#define MAX_CONTEXTS 128
#define IDLE 0 /* the context of a lane with nothing to code. Its only token is 0, which takes no bits */

/* An entry has a place in its lowest bits, and then a token's number of slots. In `of_token` the place is
 * that of the token's first slot. In `of_slot` it is the slot's among those of the token, and the entry goes
 * on with how many plain bits the token leaves open, and with the bits above those. */
#define ENTRY_COUNT_SHIFT SLOT_BITS
#define ENTRY_N_BITS_SHIFT (2 * SLOT_BITS + 1)
#define ENTRY_TOP_SHIFT (ENTRY_N_BITS_SHIFT + 5)

typedef struct {
    uint32_t of_slot[MAX_CONTEXTS * N_SLOTS + 16]; /* for reading */
    uint32_t of_token[MAX_CONTEXTS * N_TOKENS]; /* for writing, which starts with each token's count here */
} Tables;

/* Codes the tables of all contexts but IDLE, and leaves those of this direction ready for use. */
void t4_code_tables(Bits *bits, Tables *tables, unsigned n_contexts);
