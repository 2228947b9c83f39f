/* The vector operations of simd.pxd on 64-bit ARM. */
#include <arm_neon.h>
typedef float32x4_t vf;
typedef int32x4_t vi;
enum { LANES = 4, REGISTERS = 32 };
static const uint32_t lane_bits[4] = {1, 2, 4, 8};
#define prefetch_far(p) __builtin_prefetch(p, 0, 2)
#define prefetch_to_write(p) __builtin_prefetch(p, 1)
#define f_set(x) vdupq_n_f32(x)
#define f_load(p) vld1q_f32(p)
#define f_store(p, a) vst1q_f32(p, a)
#define f_add(a, b) vaddq_f32(a, b)
#define f_sub(a, b) vsubq_f32(a, b)
#define f_mul(a, b) vmulq_f32(a, b)
#define f_fma(a, b, c) vfmaq_f32(c, a, b)
#define f_max(a, b) vmaxq_f32(a, b)
#define f_min(a, b) vminq_f32(a, b)
#define f_from_int(a) vcvtq_f32_s32(a)
#define i_from_float(a) vcvtnq_s32_f32(a)
#define f_load_half(p) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16((const uint16_t *)(p))))
#define f_select(bits, a, b) vbslq_f32(vtstq_u32(vdupq_n_u32(bits), vld1q_u32(lane_bits)), a, b)
#define f_sum(a) vaddvq_f32(a)
#define f_top(a) vmaxvq_f32(a)
#define f_power_of_two(n) vreinterpretq_f32_s32(vshlq_n_s32(vaddq_s32(n, vdupq_n_s32(127)), 23))

#define as_bytes(a) vreinterpretq_s8_s32(a)
#define from_bytes(a) vreinterpretq_s32_s8(a)
#define as_pairs(a) vreinterpretq_s64_s32(a)
#define f_from_bits(a) vreinterpretq_f32_s32(a)
#define i_from_bits(a) vreinterpretq_s32_f32(a)
#define f_from_low_half(a) vcvt_f32_f16(vreinterpret_f16_s16(vmovn_s32(a)))
#define f_from_four_halves(a) vcvt_f32_f16(vcreate_f16(a))
#define i_set(x) vdupq_n_s32(x)
#define i_add(a, b) vaddq_s32(a, b)
#define i_sub(a, b) vsubq_s32(a, b)
#define i_mul(a, b) vmulq_s32(a, b)
#define i_and(a, b) vandq_s32(a, b)
#define i_or(a, b) vorrq_s32(a, b)
/* The intrinsics want a literal count, and ours are constants only once loops are unrolled. */
#define i_shl(a, n) vreinterpretq_s32_u32(vreinterpretq_u32_s32(a) << (n))
#define i_shr(a, n) vreinterpretq_s32_u32(vreinterpretq_u32_s32(a) >> (n))
#define i_sar(a, n) ((a) >> (n))
#define i_add_bytes(a, b) from_bytes(vaddq_s8(as_bytes(a), as_bytes(b)))
#define i_zip_low(a, b) vzip1q_s32(a, b)
#define i_zip_high(a, b) vzip2q_s32(a, b)
#define i_zip_low_pairs(a, b) vreinterpretq_s32_s64(vzip1q_s64(as_pairs(a), as_pairs(b)))
#define i_zip_high_pairs(a, b) vreinterpretq_s32_s64(vzip2q_s64(as_pairs(a), as_pairs(b)))
#define i_load(p) from_bytes(vld1q_s8((const int8_t *)(p)))
#define i_store(p, a) vst1q_s32((int32_t *)(p), a)
#define i_load_again(p) (*(const volatile vi *)(p))
#define i_load_quads(p, step) i_load(p)
#define i_high_nibbles(a) vreinterpretq_s32_u8(vshrq_n_u8(vreinterpretq_u8_s32(a), 4))
#define i_share_bits(a, b) vreinterpretq_s32_u8(vtstq_s8(as_bytes(a), as_bytes(b)))
#define i_add_neighbours(a, b) vpaddq_s32(a, b)
#define i_lookup(table, a) from_bytes(vqtbl1q_s8(as_bytes(table), vreinterpretq_u8_s32(a)))
/* Converting takes two turns of one pipe. A byte put into the low end of 2^23 is a float already. */
#define picks_of(n) {0xFFFFFF00 + n, 0xFFFFFF04 + n, 0xFFFFFF08 + n, 0xFFFFFF0C + n}
static const uint32x4_t byte_picks[4] = {picks_of(0), picks_of(1), picks_of(2), picks_of(3)};
static const vf two_to_23 = {0x1p23f, 0x1p23f, 0x1p23f, 0x1p23f};
#define put_byte(into, a, n) \
    vqtbx1q_s8(as_bytes(into), as_bytes(a), vreinterpretq_u8_s32(i_load_again(byte_picks + (n))))
#define f_from_byte(a, n) \
    f_sub(vreinterpretq_f32_s8(put_byte(i_load_again(&two_to_23), a, n)), two_to_23)
static CYTHON_INLINE vi i_opaque(vi a) {
    __asm__("" : "+w"(a));
    return a;
}
static CYTHON_INLINE void i_store_bytes(int8_t *p, vi a) {
    int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(a), vmovn_s32(a)));
    memcpy(p, &bytes, 4);
}

#if defined(TT_NEON)
/* Two products fit 16 bits, since an input is never -128. */
#define two_products(half, w, j, x, k)                                                        \
    vmlal_s8(vmull_s8(half(as_bytes(w[j])), half(as_bytes(vdupq_laneq_s32(x, j)))),           \
             half(as_bytes(w[k])), half(as_bytes(vdupq_laneq_s32(x, k))))
#define two_rows(half, w, x) \
    vpadalq_s16(vpaddlq_s16(two_products(half, w, 0, x, 1)), two_products(half, w, 2, x, 3))
static CYTHON_INLINE vi i_dot_sixteen(vi sum, const vi *w, vi x) {
    return i_add(sum, vpaddq_s32(two_rows(vget_low_s8, w, x), two_rows(vget_high_s8, w, x)));
}
static CYTHON_INLINE vi i_dot_across(vi sum, vi a, vi b) {
    int16x8_t first = vmull_s8(vget_low_s8(as_bytes(a)), vget_low_s8(as_bytes(b)));
    return vpadalq_s16(sum, vmlal_high_s8(first, as_bytes(a), as_bytes(b)));
}
typedef int16x8x2_t vd;
enum { SHORT_SUMS = 1, DOT_VECTORS = 4, DOT_ROWS = 3 };
#define d_word(p) vld1q_dup_s32(p)
static CYTHON_INLINE vd d_start(int32_t seed) {
    int16x8_t spread = vzip1q_s16(vreinterpretq_s16_s32(i_set(seed)), vdupq_n_s16(0));
    return (vd){{spread, spread}};
}
static CYTHON_INLINE vd d_add(vd sum, vi w, vi x) {
    return (vd){{vmlal_s8(sum.val[0], vget_low_s8(as_bytes(w)), vget_low_s8(as_bytes(x))),
                 vmlal_high_s8(sum.val[1], as_bytes(w), as_bytes(x))}};
}
#define d_total(sum) vpaddlq_s16(vpaddq_s16((sum).val[0], (sum).val[1]))
#else
typedef vi vd;
enum { SHORT_SUMS = 0, DOT_VECTORS = 4, DOT_ROWS = 6 };
#define d_start(seed) i_set(seed)
#define d_word(p) vld1q_s32(p) /* only its first lane is used; a broadcast would take a vector pipe */
#define d_add(sum, w, x) vdotq_laneq_s32(sum, as_bytes(w), as_bytes(x), 0)
#define d_total(sum) (sum)
/* With the intrinsic, GCC copies the sums between registers and loads so early that it spills. */
static CYTHON_INLINE vi i_dot_across(vi sum, vi a, vi b) {
    __asm__ volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
#define dot_word(sum, w, x, j) vdotq_laneq_s32(sum, as_bytes(w[j]), as_bytes(x), j)
static CYTHON_INLINE vi i_dot_sixteen(vi sum, const vi *w, vi x) {
    return dot_word(dot_word(dot_word(dot_word(sum, w, x, 0), w, x, 1), w, x, 2), w, x, 3);
}
#endif

#if defined(TT_I8MM)
enum { PAIRS_TOKENS = 1 };
#define i_dot_square(sum, a, b) vmmlaq_s32(sum, as_bytes(a), as_bytes(b))
#else
enum { PAIRS_TOKENS = 0 };
#define i_dot_square(sum, a, b) (__builtin_unreachable(), sum)
#endif
