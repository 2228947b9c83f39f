"""Asks an x86 processor, and its operating system, which vector instructions may run."""

from libc.stdint cimport uint32_t


cdef extern from *:
    """
    #if defined(_M_X64)
    #include <intrin.h>
    #define read_cpuid(leaf, part, out) __cpuidex((int *)(out), leaf, part)
    #define read_xcr0(out) (*(out) = (uint32_t)_xgetbv(0))
    #elif defined(__x86_64__)
    #include <cpuid.h>
    #define read_cpuid(leaf, part, out) __cpuid_count(leaf, part, out[0], out[1], out[2], out[3])
    #define read_xcr0(out) __asm__ volatile("xgetbv" : "=a"(*(out)) : "c"(0) : "edx")
    #else
    #define read_cpuid(leaf, part, out) memset(out, 0, 16)
    #define read_xcr0(out) (*(out) = 0)
    #endif
    #ifdef __aarch64__
    #define is_arm 1
    #else
    #define is_arm 0
    #endif
    """
    const bint is_arm
    void read_cpuid(uint32_t leaf, uint32_t part, uint32_t* registers)
    void read_xcr0(uint32_t* value)


IS_ARM = is_arm  # of this process: a Mac may run either kind of code


def x86_features():
    cdef uint32_t[4] highest, basic, extended, later
    cdef uint32_t saved_state = 0
    read_cpuid(0, 0, highest)
    read_cpuid(1, 0, basic)
    if highest[0] < 7 or not basic[2] >> 27 & 1:  # OSXSAVE
        return set()
    read_cpuid(7, 0, extended)
    read_xcr0(&saved_state)
    bits = {}
    if saved_state & 0x06 == 0x06:
        bits.update(fma=basic[2] >> 12, f16c=basic[2] >> 29, avx2=extended[1] >> 5)
        if extended[0] >= 1:  # the leaf's last part
            read_cpuid(7, 1, later)
            bits.update(avxvnni=later[0] >> 4)
    if saved_state & 0xE6 == 0xE6:
        bits.update(
            avx512f=extended[1] >> 16,
            avx512dq=extended[1] >> 17,
            avx512bw=extended[1] >> 30,
            avx512vl=extended[1] >> 31,
            avx512vnni=extended[2] >> 11,
        )
    return {name for name, bit in bits.items() if bit & 1}
