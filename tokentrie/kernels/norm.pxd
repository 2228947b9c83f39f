# RMS norm. ggml adds the squares one after another, and waits for each sum.
from libc.math cimport sqrtf

cdef enum:
    SUMS = 16  # that run side by side; a row's width is a multiple


cdef inline void normalize(
    const float* source, const float* gains, float* out, Py_ssize_t width, float epsilon
) noexcept nogil:
    """`gains` may be NULL, and `out` may be `source`."""
    cdef float[SUMS] sums
    cdef double total = 0
    cdef Py_ssize_t first, i
    for i in range(SUMS):
        sums[i] = 0
    for first from 0 <= first < width by SUMS:
        for i in range(SUMS):
            sums[i] += source[first + i] * source[first + i]
    for i in range(SUMS):
        total += sums[i]
    cdef float scale = <float>1 / sqrtf(<float>(total / width) + epsilon)
    if gains:
        for i in range(width):
            out[i] = source[i] * scale * gains[i]
    else:
        for i in range(width):
            out[i] = source[i] * scale
