/* Finding the zeros that a preallocated file has where nothing was written yet. */
#include <string.h>

#include "t4core.h"

int t4_has_zero_block(const uint8_t *bytes, size_t n_bytes, size_t block_bytes) {
    for (; n_bytes >= block_bytes; bytes += block_bytes, n_bytes -= block_bytes)
        if (!bytes[0] && !memcmp(bytes, bytes + 1, block_bytes - 1)) return 1;
    return 0;
}
