/* The vector operations of simd.pxd on x86, at 512 or 256 bits. */
#include <immintrin.h>
#define prefetch_far(p) _mm_prefetch((const char *)(p), _MM_HINT_T1)
#define prefetch_to_write(p) _m_prefetchw((void *)(p))
#define load_128(p) _mm_loadu_si128((const __m128i *)(p))
#define load_256(p) _mm256_loadu_si256((const __m256i *)(p))
#define f_set(x) V(set1_ps)(x)
#define f_load(p) V(loadu_ps)(p)
#define f_store(p, a) V(storeu_ps)(p, a)
#define f_add(a, b) V(add_ps)(a, b)
#define f_sub(a, b) V(sub_ps)(a, b)
#define f_mul(a, b) V(mul_ps)(a, b)
#define f_div(a, b) V(div_ps)(a, b)
#define f_fma(a, b, c) V(fmadd_ps)(a, b, c)
#define f_max(a, b) V(max_ps)(a, b)
#define f_min(a, b) V(min_ps)(a, b)
#define f_from_int(a) V(cvtepi32_ps)(a)
#define i_from_float(a) V(cvtps_epi32)(a)
#define i_set(x) V(set1_epi32)(x)
#define i_add(a, b) V(add_epi32)(a, b)
#define i_max(a, b) V(max_epi32)(a, b)
#define i_mul(a, b) V(mullo_epi32)(a, b)
#define i_shl(a, n) V(slli_epi32)(a, n)
#define i_shr(a, n) V(srli_epi32)(a, n)
#define i_sar(a, n) V(srai_epi32)(a, n)
#define i_add_bytes(a, b) V(add_epi8)(a, b)
#define i_zip_low(a, b) V(unpacklo_epi32)(a, b)
#define i_zip_high(a, b) V(unpackhi_epi32)(a, b)
#define i_zip_low_pairs(a, b) V(unpacklo_epi64)(a, b)
#define i_zip_high_pairs(a, b) V(unpackhi_epi64)(a, b)
#define i_lookup(table, a) V(shuffle_epi8)(table, a)

#if defined(TT_AVX512)
typedef __m512 vf;
typedef __m512i vi;
enum { LANES = 16, REGISTERS = 32 };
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
#define join(a, b) _mm512_inserti64x4(_mm512_castsi256_si512(a), b, 1)
#define i_load_part(p, step, part) \
    join(load_256((p) + 2 * (part) * (step)), load_256((p) + (2 * (part) + 1) * (step)))
#define i_first_words(a, b) _mm512_shuffle_i32x4(a, b, 0x88)
#define i_last_words(a, b) _mm512_shuffle_i32x4(a, b, 0xdd)
#define i_load(p) _mm512_loadu_si512(p)
#define i_store(p, a) _mm512_storeu_si512(p, a)
#define i_load_quads(p, step) join(load_pair(p, step), load_pair((p) + 2 * (step), step))

#else
typedef __m256 vf;
typedef __m256i vi;
enum { LANES = 8, REGISTERS = 16 };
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
#define i_dot(sum, w, x) _mm256_dpbusd_avx_epi32(sum, w, x)
#define i_pair_products(a, b) _mm256_maddubs_epi16(a, b)
#define i_add_shorts(a, b) _mm256_add_epi16(a, b)
#define i_sar_shorts(a, n) _mm256_srai_epi16(a, n)
#define i_widen(a, b) _mm256_madd_epi16(a, b)
#define i_pack_shorts(a, b) \
    _mm256_permutevar8x32_epi32(_mm256_packs_epi32(a, b), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
#define i_store(p, a) _mm256_storeu_si256((__m256i *)(p), a)
#define f_evens(a, b) _mm256_shuffle_ps(a, b, 0x88)
#define f_odds(a, b) _mm256_shuffle_ps(a, b, 0xdd)
#define f_swap_pairs(a) _mm256_permute_ps(a, 0x4e)
#define f_swap_halves(a) _mm256_permute2f128_ps(a, a, 1)
static CYTHON_INLINE vi pinned(vi a) {
#ifdef __GNUC__
    __asm__("" : "+x"(a));
#endif
    return a;
}
#ifdef __GNUC__
#define keep_in_memory(p) __asm__ volatile("" :: "r"(p) : "memory")
#else
#define keep_in_memory(p)
#endif
#define i_load(p) load_256(p)
#define i_load_quads(p, step) _mm256_set_m128i(load_128((p) + (step)), load_128(p))
/* Loads that broadcast, and blends, leave the units that shuffle free. */
#define spread(p) _mm_castps_si128(_mm_broadcast_ss((const float *)(p)))
#define two_words(p, step) _mm_blend_epi32(spread(p), spread((p) + (step)), 10)
#define four_words(p, step) _mm_blend_epi32(two_words(p, step), two_words((p) + 2 * (step), step), 12)
#define f_load_halves(p, step) _mm256_cvtph_ps( \
    _mm_blend_epi16(four_words(p, 2 * (step)), four_words((p) + (step) - 2, 2 * (step)), 0xaa))
#endif

enum { DOT_VECTORS = 2, DOT_ROWS = REGISTERS == 32 ? 8 : 6 };
#define d_start(seed) as_sum(i_set(seed))
#define d_word(p) i_set(*(p))
#if defined(TT_AVX2)
enum { SHORT_SUMS = 1 };
typedef int16_t sum_lane;
#define d_add(sum, w, x) as_sum(i_add_shorts(d_bits(sum), i_pair_products(w, x)))
#define d_total(sum) i_widen(d_bits(sum), i_set(0x10001))
#else
enum { SHORT_SUMS = 0 };
typedef int32_t sum_lane;
#define d_add(sum, w, x) as_sum(i_dot(d_bits(sum), w, x))
#define d_total(sum) d_bits(sum)
#endif
#ifdef __GNUC__ /* GCC copies a sum at each step unless its type has the lanes that are added */
typedef sum_lane vd __attribute__((vector_size(sizeof(vi))));
#define as_sum(a) ((vd)(a))
#define d_bits(sum) ((vi)(sum))
#else
typedef vi vd;
#define as_sum(a) (a)
#define d_bits(sum) (sum)
#endif
