# Rounds blocks of 32 activations to bytes.
from libc.stdint cimport int8_t

from tokentrie.kernels.simd cimport (
    LANES, f_add, f_fma, f_from_int, f_load, f_max, f_mul, f_set, f_sub, f_sum, f_top,
    i_from_float, i_store_bytes, vf, vi,
)


cdef struct Rounded:
    float scale          # NaN if an activation is not finite
    float first, total   # the sums of the first 16 bytes and of all; 0 if the scale is NaN


cdef inline vf magnitude(vf a) noexcept nogil:
    return f_max(a, f_sub(f_set(0), a))


cdef inline float peak(const float* source, const int count) noexcept nogil:
    """The largest magnitude, whatever NaN there may be."""
    cdef vf top = f_set(0)
    cdef int i
    for i from 0 <= i < count by LANES:
        top = f_max(top, magnitude(f_load(source + i)))
    return f_top(top)


cdef inline vf factor_for(float largest, float level) noexcept nogil:
    """What takes `largest` to `level`."""
    return f_set(level / largest if largest > 1e-30 else 0)


cdef inline Rounded round_block(const float* source, float largest, int8_t* out) noexcept nogil:
    """A magnitude of `largest` becomes 127."""
    cdef vf factor = factor_for(largest, 127), x
    cdef vf[2] halves
    cdef vi rounded
    cdef int i
    halves[0] = halves[1] = f_set(0)
    for i from 0 <= i < 32 by LANES:
        x = f_load(source + i)
        rounded = i_from_float(f_mul(x, factor))
        i_store_bytes(out + i, rounded)
        # Adding x * 0 carries a NaN or infinity into the sums, and from there into the scale.
        halves[i // 16] = f_add(halves[i // 16], f_fma(x, f_set(0), f_from_int(rounded)))
    cdef float first = f_sum(halves[0]), total = first + f_sum(halves[1])
    return Rounded(largest / 127, first, total) if total == total else Rounded(total, 0, 0)
