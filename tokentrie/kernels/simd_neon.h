/* The vector operations of simd.pxd on 64-bit ARM. */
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
