# Loads LANES rows of 32-bit words, with a row in each vector lane.
from tokentrie.kernels.simd cimport (
    i_first_words, i_last_words, i_load_part, i_load_quads, i_zip_high, i_zip_high_pairs, i_zip_low,
    i_zip_low_pairs, vi,
)


cdef inline void transpose_quads(vi a, vi b, vi c, vi d, vi* words) noexcept nogil:
    words[0] = i_zip_low_pairs(i_zip_low(a, b), i_zip_low(c, d))
    words[1] = i_zip_high_pairs(i_zip_low(a, b), i_zip_low(c, d))
    words[2] = i_zip_low_pairs(i_zip_high(a, b), i_zip_high(c, d))
    words[3] = i_zip_high_pairs(i_zip_high(a, b), i_zip_high(c, d))


cdef inline void load_four(const char* rows, Py_ssize_t stride, vi* words) noexcept nogil:
    """Lane r of words[j] becomes the j-th of four 32-bit words of row r."""
    transpose_quads(
        i_load_quads(rows, 4 * stride), i_load_quads(rows + stride, 4 * stride),
        i_load_quads(rows + 2 * stride, 4 * stride), i_load_quads(rows + 3 * stride, 4 * stride),
        words,
    )


cdef inline void load_eight(const char* rows, Py_ssize_t stride, vi* words) noexcept nogil:
    """Likewise for eight words."""
    cdef vi[8] parts
    cdef int i
    for i in range(2):
        transpose_quads(
            i_load_part(rows, 4 * stride, i), i_load_part(rows + stride, 4 * stride, i),
            i_load_part(rows + 2 * stride, 4 * stride, i),
            i_load_part(rows + 3 * stride, 4 * stride, i), parts + 4 * i,
        )
    for i in range(4):
        words[i] = i_first_words(parts[i], parts[i + 4])
        words[i + 4] = i_last_words(parts[i], parts[i + 4])
