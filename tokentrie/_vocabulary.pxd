from libc.stdint cimport int32_t

from tokentrie._mask cimport TokenSet
from tokentrie._trie cimport Trie


cdef class Vocabulary:
    cdef readonly Py_ssize_t size
    cdef readonly tuple end_tokens
    cdef readonly tuple markers
    cdef frozenset reserved         # both of the above
    cdef readonly bytes digest
    cdef public object encode
    cdef const unsigned char* text  # all pieces, end to end
    cdef const int32_t* offsets     # [size + 1], into `text`
    cdef readonly Trie trie         # the ordinary tokens
    cdef TokenSet plain             # those that a JSON string holds as they are
    cdef Trie breaking              # the few others: all that a walk inside a string must visit
    cdef list sections
    cdef object __weakref__

    cdef int adopt(self, sections) except -1
    cdef int32_t node_of(self, const unsigned char* data, Py_ssize_t length) noexcept nogil
    cdef int32_t longest(self, const unsigned char* data, Py_ssize_t length) noexcept nogil
