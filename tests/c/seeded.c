/* Runs seeded trials, and writes their zstd frames to stdout for comparison between builds and CPUs. */
#include "trial.h"

int main(void) {
    uint64_t random = 1;
    for (size_t trial = 0; trial < 300; trial++) {
        uint8_t recipe[256];
        const size_t recipe_bytes = trial % 4 ? trial % 64 : trial % sizeof recipe;
        for (size_t i = 0; i < recipe_bytes; i++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            recipe[i] = (uint8_t)(random >> 56);
        }
        const outcome result = run_trial(recipe, recipe_bytes);
        REQUIRE(fwrite(result.frame, 1, result.frame_bytes, stdout) == result.frame_bytes);
        free(result.planes);
        free(result.frame);
    }
    return 0;
}
