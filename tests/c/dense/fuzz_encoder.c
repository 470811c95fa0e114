/* A libFuzzer target: any frame comes back, which Python would hide by storing
 * it the v1 way. */
#include "trial.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    free(encode_recipe(data, size).data);
    return 0;
}
