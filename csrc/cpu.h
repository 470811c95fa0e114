/* Attributes that compile a function for a newer CPU than the build's baseline. */
#pragma once

#include "t4core.h" /* whose <stdint.h> defines __GLIBC__ */

/* Marks plain C that is worth compiling a second time for newer x86-64 CPUs. The loader picks one. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define HOT __attribute__((target_clones("default", "arch=x86-64-v3"), flatten))
#else
#define HOT __attribute__((flatten))
#endif

/* Each marks a function that may run only where t4_best_kernel() has found that instruction set. */
#define AVX2 __attribute__((target("avx2,bmi,bmi2")))
#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,bmi,bmi2")))

static inline int t4_has_avx2(t4_kernel kernel) { return kernel == T4_AVX2 || kernel == T4_AVX512; }
