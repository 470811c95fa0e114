/* A libFuzzer target: each trial's frame also has to decode with the system's zstd. */
#include <string.h>
#include <zstd.h>

#include "trial.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const outcome result = run_trial(data, size);
    uint8_t *decoded = malloc(result.planes_bytes + 1);
    REQUIRE(ZSTD_decompress(decoded, result.planes_bytes, result.frame, result.frame_bytes) ==
            result.planes_bytes);
    REQUIRE(memcmp(decoded, result.planes, result.planes_bytes) == 0);
    free(decoded);
    free(result.planes);
    free(result.frame);
    return 0;
}
