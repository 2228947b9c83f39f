from libc.stdint cimport int32_t, uint32_t


cdef class TokenSet:
    cdef Py_ssize_t size    # of the vocabulary
    cdef Py_ssize_t count   # of members
    cdef int32_t* ids       # [count], ascending; NULL if the set is long
    cdef uint32_t* bits     # one per token; NULL if the set is short

    cdef int take(self, uint32_t* bits, Py_ssize_t size) except -1
    cdef void write_bits(self, uint32_t* bits) noexcept nogil


cdef inline Py_ssize_t word_count(Py_ssize_t size) noexcept nogil:
    return (size + 31) // 32


cdef inline void set_bit(uint32_t* bits, Py_ssize_t index) noexcept nogil:
    bits[index >> 5] |= 1u << (index & 31)


cdef uint32_t* new_bits(Py_ssize_t size) except NULL
cdef TokenSet set_from_bits(uint32_t* bits, Py_ssize_t size)
