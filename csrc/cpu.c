/* Finding out which instruction set the kernels may use. */
#include "t4core.h"

t4_kernel t4_best_kernel(void) {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? T4_AVX2 : T4_PORTABLE;
#elif defined(__aarch64__)
    return T4_NEON;
#else
    return T4_PORTABLE;
#endif
}
