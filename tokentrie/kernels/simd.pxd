# Kernels step through vectors with `for i from 0 <= i < n by LANES`, because Cython turns a `range`
# into a C loop only if its step is a literal.
from libc.stdint cimport int8_t, int32_t, uint32_t


cdef extern from "simd.h" nogil:
    ctypedef struct vf:
        pass
    ctypedef struct vi:
        pass

    enum:
        LANES
        REGISTERS

    void prefetch_far(const void* address)
    # Left alone, compilers keep a register for each offset from it, and run out of them.
    const char* pinned_address(const char* address)

    vf f_set(float value)
    vf f_load(const float* address)
    vf f_load_half(const void* address)
    void f_store(float* address, vf a)
    vf f_add(vf a, vf b)
    vf f_sub(vf a, vf b)
    vf f_mul(vf a, vf b)
    vf f_fma(vf a, vf b, vf c)  # a * b + c
    vf f_max(vf a, vf b)
    vf f_min(vf a, vf b)
    vf f_select(uint32_t bits, vf a, vf b)  # lane i from a if bit i is set, else from b
    float f_sum(vf a)
    float f_top(vf a)
    vf f_power_of_two(vi exponent)
    vf f_from_int(vi a)
    vi i_from_float(vf a)  # to nearest
    vi i_set(int32_t value)
    vi i_add(vi a, vi b)
    vi i_and(vi a, vi b)
    vi i_or(vi a, vi b)
    vi i_shl(vi a, int bits)
    vi i_load(const void* address)
    void i_store(void* address, vi a)

    # The rest is not in plain C. A loop declares for itself what only its instruction set has.
    void prefetch_to_write(const void* address)
    vf f_from_byte(vi a, int n)  # each lane's n-th, unsigned
    vf f_from_low_half(vi a)  # each lane's low 16 bits, read as a half-precision float
    vf f_load_halves(const char* address, Py_ssize_t step)  # one from every `step` bytes
    vi i_mul(vi a, vi b)
    vi i_shr(vi a, int bits)
    vi i_sar(vi a, int bits)
    vi i_add_bytes(vi a, vi b)
    vi i_zip_low(vi a, vi b)  # the zips work within each group of four lanes
    vi i_zip_high(vi a, vi b)
    vi i_zip_low_pairs(vi a, vi b)
    vi i_zip_high_pairs(vi a, vi b)
    vi i_load_quads(const char* address, Py_ssize_t step)  # 16 bytes from every `step` bytes
    # Part 0 or 1 of 32 bytes from every `step` bytes, and what sorts the two parts' lanes back
    # into those of the first 16 bytes and those of the last.
    vi i_load_part(const char* address, Py_ssize_t step, int part)
    vi i_first_words(vi a, vi b)
    vi i_last_words(vi a, vi b)
    vi i_lookup(vi table, vi a)  # each byte, 0 to 15, picks from its group of four lanes in `table`
    void i_store_bytes(int8_t* address, vi a)


cdef inline vf f_exp(vf x) noexcept nogil:
    """e to the x for x <= 0, to 2e-7 relative; about 1e-35 below -80."""
    x = f_max(x, f_set(-80))
    cdef vi whole = i_from_float(f_mul(x, f_set(1.442695041)))
    cdef vf rest = f_fma(f_from_int(whole), f_set(-0.6931471806), x)
    cdef vf series = f_fma(rest, f_set(1.0 / 720), f_set(1.0 / 120))
    series = f_fma(rest, series, f_set(1.0 / 24))
    series = f_fma(rest, series, f_set(1.0 / 6))
    series = f_fma(rest, series, f_set(0.5))
    series = f_fma(rest, series, f_set(1))
    return f_mul(f_fma(rest, series, f_set(1)), f_power_of_two(whole))
