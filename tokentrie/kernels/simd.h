/* One name for each vector operation, per instruction set. The algorithms are in the .pyx files.
 * vf holds LANES floats and vi LANES 32-bit integers; simd.pxd says what each operation does. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Kernels pass tile sizes as constants and rely on inlining to unroll their loops. */
#undef CYTHON_INLINE
#ifdef _MSC_VER
#define CYTHON_INLINE __forceinline
#else
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

static CYTHON_INLINE const char *pinned_address(const char *p) {
#ifdef __GNUC__
    __asm__("" : "+r"(p));
#endif
    return p;
}

#if defined(TT_AVX512) || defined(TT_AVXVNNI) || defined(TT_AVX2)
#include "simd_x86.h"
#elif defined(TT_NEON) || defined(TT_DOTPROD) || defined(TT_I8MM)
#include "simd_neon.h"
#else
#include <math.h>
typedef float vf;
typedef int32_t vi;
enum { LANES = 1, REGISTERS = 16 };
#define f_set(x) ((float)(x))
#define f_load(p) (*(p))
#define f_store(p, a) (*(p) = (a))
#define f_add(a, b) ((a) + (b))
#define f_sub(a, b) ((a) - (b))
#define f_mul(a, b) ((a) * (b))
#define f_fma(a, b, c) ((a) * (b) + (c))
#define f_max(a, b) ((a) > (b) ? (a) : (b))
#define f_min(a, b) ((a) < (b) ? (a) : (b))
#define f_from_int(a) ((float)(a))
#define i_from_float(a) ((int32_t)lrintf(a))
#define f_select(bits, a, b) ((bits) & 1 ? (a) : (b))
#define f_sum(a) (a)
#define f_top(a) (a)
#define f_power_of_two(n) ldexpf(1.0f, n)
#define i_set(x) ((int32_t)(x))
#define i_add(a, b) ((int32_t)((uint32_t)(a) + (uint32_t)(b)))
#define i_and(a, b) ((a) & (b))
#define i_or(a, b) ((a) | (b))
#define i_shl(a, n) ((int32_t)((uint32_t)(a) << (n)))
#define i_load(p) (*(const int32_t *)(p))
#define i_store(p, a) (*(int32_t *)(p) = (a))
#define i_store_bytes(p, a) (*(p) = (int8_t)(a))
#define prefetch_far(p) ((void)(p))
typedef int32_t vd;
enum { SHORT_SUMS = 0, DOT_VECTORS = 16, DOT_ROWS = 2 };
#define d_start(seed) (seed)
#define d_word(p) i_load(p)
#define byte_product(w, x, n) (((w) >> (n) & 0xff) * (int8_t)((x) >> (n)))
#define d_add(sum, w, x) ((sum) + byte_product(w, x, 0) + byte_product(w, x, 8) + \
                          byte_product(w, x, 16) + byte_product(w, x, 24))
#define d_total(sum) (sum)
#endif

#ifndef f_from_byte
#define f_from_byte(a, n) f_from_int(i_and(i_shr(a, 8 * (n)), i_set(0xFF)))
#endif
#ifndef f_load_halves
#define f_load_halves(p, step) f_from_low_half(i_zip_low_pairs(                       \
    i_zip_low(i_load_quads(p, 4 * (step)), i_load_quads((p) + (step), 4 * (step))), \
    i_zip_low(i_load_quads((p) + 2 * (step), 4 * (step)), i_load_quads((p) + 3 * (step), 4 * (step)))))
#endif
#ifndef i_load_part /* only very wide vectors gain from loading 32 bytes of a row at once */
#define i_load_part(p, step, part) i_load_quads((p) + 16 * (part), step)
#define i_first_words(a, b) (a)
#define i_last_words(a, b) (b)
#endif
