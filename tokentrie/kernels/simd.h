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

#if defined(TT_AVX512) || defined(TT_AVX2)
#include <immintrin.h>
#define prefetch_near(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
#define prefetch_far(p) _mm_prefetch((const char *)(p), _MM_HINT_T1)
#define load_128(p) _mm_loadu_si128((const __m128i *)(p))
#define load_256(p) _mm256_loadu_si256((const __m256i *)(p))
#define f_set(x) V(set1_ps)(x)
#define f_load(p) V(loadu_ps)(p)
#define f_store(p, a) V(storeu_ps)(p, a)
#define f_add(a, b) V(add_ps)(a, b)
#define f_sub(a, b) V(sub_ps)(a, b)
#define f_mul(a, b) V(mul_ps)(a, b)
#define f_fma(a, b, c) V(fmadd_ps)(a, b, c)
#define f_max(a, b) V(max_ps)(a, b)
#define f_from_int(a) V(cvtepi32_ps)(a)
#define i_from_float(a) V(cvtps_epi32)(a)
#define i_set(x) V(set1_epi32)(x)
#define i_add(a, b) V(add_epi32)(a, b)
#define i_mul(a, b) V(mullo_epi32)(a, b)
#define i_shl(a, n) V(slli_epi32)(a, n)
#define i_shr(a, n) V(srli_epi32)(a, n)
#define i_sar(a, n) V(srai_epi32)(a, n)
#define i_add_bytes(a, b) V(add_epi8)(a, b)
#define i_zip_low(a, b) V(unpacklo_epi32)(a, b)
#define i_zip_high(a, b) V(unpackhi_epi32)(a, b)
#define i_zip_low_pairs(a, b) V(unpacklo_epi64)(a, b)
#define i_zip_high_pairs(a, b) V(unpackhi_epi64)(a, b)
#endif

#if defined(TT_AVX512)
typedef __m512 vf;
typedef __m512i vi;
enum { LANES = 16, REGISTERS = 32, WEIGHT_BIAS = 128 };
#define V(name) _mm512_##name
#define f_load_half(p) _mm512_cvtph_ps(load_256(p))
#define f_select(bits, a, b) _mm512_mask_blend_ps((__mmask16)(bits), b, a)
#define f_sum(a) _mm512_reduce_add_ps(a)
#define f_top(a) _mm512_reduce_max_ps(a)
#define f_power_of_two(n) _mm512_castsi512_ps(i_shl(i_add(n, i_set(127)), 23))
#define f_from_low_half(a) _mm512_cvtph_ps(_mm512_cvtepi32_epi16(a))
#define i_and(a, b) _mm512_and_si512(a, b)
#define i_or(a, b) _mm512_or_si512(a, b)
#define i_store_bytes(p, a) _mm_storeu_si128((__m128i *)(p), _mm512_cvtsepi32_epi8(a))
#define i_dot(sum, w, x) _mm512_dpbusd_epi32(sum, w, x)
#define load_pair(p, step) _mm256_set_m128i(load_128((p) + (step)), load_128(p))
#define i_load_octets(p, step) \
    _mm512_inserti64x4(_mm512_castsi256_si512(load_256(p)), load_256((p) + (step)), 1)
#define i_even_quads(a, b) _mm512_shuffle_i32x4(a, b, 0x88)
#define i_odd_quads(a, b) _mm512_shuffle_i32x4(a, b, 0xdd)
#define i_load(p) _mm512_loadu_si512(p)
#define i_load_quads(p, step) \
    _mm512_inserti64x4(_mm512_castsi256_si512(load_pair(p, step)), load_pair((p) + 2 * (step), step), 1)

#elif defined(TT_AVX2)
typedef __m256 vf;
typedef __m256i vi;
enum { LANES = 8, REGISTERS = 16, WEIGHT_BIAS = 0 };
#define V(name) _mm256_##name
#define f_load_half(p) _mm256_cvtph_ps(load_128(p))
#define lane_signs(bits) _mm256_sllv_epi32(i_set(bits), _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24))
#define f_select(bits, a, b) _mm256_blendv_ps(b, a, _mm256_castsi256_ps(lane_signs(bits)))
#define FOLD(name, op)                                                               \
    static CYTHON_INLINE float name(vf a) {                                          \
        __m128 x = op(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));       \
        x = op(x, _mm_movehl_ps(x, x));                                              \
        return _mm_cvtss_f32(op(x, _mm_movehdup_ps(x)));                             \
    }
FOLD(f_sum, _mm_add_ps)
FOLD(f_top, _mm_max_ps)
#define f_power_of_two(n) _mm256_castsi256_ps(i_shl(i_add(n, i_set(127)), 23))
#define narrow(pack, a) pack(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1))
#define f_from_low_half(a) _mm256_cvtph_ps(narrow(_mm_packus_epi32, i_and(a, i_set(0xffff))))
#define i_and(a, b) _mm256_and_si256(a, b)
#define i_or(a, b) _mm256_or_si256(a, b)
#define i_store_bytes(p, a) \
    _mm_storel_epi64((__m128i *)(p), _mm_packs_epi16(narrow(_mm_packs_epi32, a), _mm_setzero_si128()))
/* maddubs needs one unsigned side, and would saturate on biased weights: move the sign across. */
#define pair_products(w, x) _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(x, w))
static CYTHON_INLINE vi i_dot(vi sum, vi w, vi x) {
    sum = i_add(sum, _mm256_madd_epi16(pair_products(w, x), _mm256_set1_epi16(1)));
#ifdef __GNUC__
    __asm__("" : "+x"(sum)); /* or the compiler regroups the sums, and runs out of registers */
#endif
    return sum;
}
#define i_load_octets(p, step) load_256(p)
#define i_even_quads(a, b) _mm256_permute2x128_si256(a, b, 0x20)
#define i_odd_quads(a, b) _mm256_permute2x128_si256(a, b, 0x31)
#define i_load(p) load_256(p)
#define i_load_quads(p, step) _mm256_set_m128i(load_128((p) + (step)), load_128(p))

#elif defined(TT_NEON)
#include <arm_neon.h>
typedef float32x4_t vf;
typedef int32x4_t vi;
enum { LANES = 4, REGISTERS = 32 };
static const uint32_t lane_bits[4] = {1, 2, 4, 8};
#define prefetch_near(p) __builtin_prefetch(p, 0, 3)
#define prefetch_far(p) __builtin_prefetch(p, 0, 2)
#define f_set(x) vdupq_n_f32(x)
#define f_load(p) vld1q_f32(p)
#define f_store(p, a) vst1q_f32(p, a)
#define f_add(a, b) vaddq_f32(a, b)
#define f_sub(a, b) vsubq_f32(a, b)
#define f_mul(a, b) vmulq_f32(a, b)
#define f_fma(a, b, c) vfmaq_f32(c, a, b)
#define f_max(a, b) vmaxq_f32(a, b)
#define f_from_int(a) vcvtq_f32_s32(a)
#define i_from_float(a) vcvtnq_s32_f32(a)
#define f_load_half(p) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16((const uint16_t *)(p))))
#define f_select(bits, a, b) vbslq_f32(vtstq_u32(vdupq_n_u32(bits), vld1q_u32(lane_bits)), a, b)
#define f_sum(a) vaddvq_f32(a)
#define f_top(a) vmaxvq_f32(a)
#define f_power_of_two(n) vreinterpretq_f32_s32(vshlq_n_s32(vaddq_s32(n, vdupq_n_s32(127)), 23))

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
#define f_from_int(a) ((float)(a))
#define i_from_float(a) ((int32_t)lrintf(a))
#define f_select(bits, a, b) ((bits) & 1 ? (a) : (b))
#define f_sum(a) (a)
#define f_top(a) (a)
#define f_power_of_two(n) ldexpf(1.0f, n)
#endif
