/* A libFuzzer target: any bytes are safe to decode. */
#include "trial.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    free(decode_blob((Buffer){(uint8_t *)(uintptr_t)data, size}).data);
    return 0;
}
