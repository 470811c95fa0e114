/* Finding out which instruction set the kernels may use. */
#include "t4core.h"

t4_kernel t4_best_kernel(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return T4_PORTABLE;
    const int has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
    return has_avx512 ? T4_AVX512 : T4_AVX2;
#elif defined(__aarch64__)
    return T4_NEON;
#else
    return T4_PORTABLE;
#endif
}
