/* Attributes that compile a function for a newer CPU than the build's baseline. */
#pragma once

#include <stdint.h> /* which defines __GLIBC__ */

/* Marks plain C that is worth compiling a second time for newer x86-64 CPUs. The loader picks one. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define HOT __attribute__((target_clones("default", "arch=x86-64-v3"), flatten))
#else
#define HOT __attribute__((flatten))
#endif

/* Marks a function that may run only where t4_best_kernel() has found AVX2. */
#define AVX2 __attribute__((target("avx2,bmi,bmi2")))
