from libc.stdint cimport int32_t, uint32_t

from tokentrie.constraints._ints cimport Interner, Ints
from tokentrie.constraints._program cimport Instruction, Program
from tokentrie._trie cimport Node

cdef enum:
    DEAD = 0     # the state after an illegal symbol
    UNKNOWN = -1
    NO_BYTE = -1
    MANY_BYTES = -2


cdef struct Facts:
    int32_t accepts
    int32_t plain_loop
    int32_t span         # the lowest that any thread is in, or -1
    int32_t only_byte    # the one legal byte, NO_BYTE or MANY_BYTES
    int32_t names_tokens  # whether some thread waits for a token id
    int32_t successors   # the state after `only_byte`, or the offset of a row in `rows`, or UNKNOWN
    int32_t parent, symbol  # how the state was first reached


cdef class States:
    cdef Program program
    cdef const Instruction* code
    cdef Interner frames   # (node to return to, caller's frame or -1, span, depth)
    cdef Interner threads  # (node, frame or -1)
    cdef Interner sets     # (accepts, plain_loop, threads waiting for a symbol...), one per state
    cdef Ints facts        # a Facts per state
    cdef Ints rows         # 256 successors per state that allows several bytes
    cdef Ints seen, pending, found  # scratch for `settle`
    cdef uint32_t generation
    cdef int32_t deepest   # of all frames

    cdef Py_ssize_t nbytes(self) noexcept nogil
    cdef int32_t begin(self, int32_t entry) except -1 nogil
    cdef int32_t settle(self, int32_t parent, int32_t symbol) except -1 nogil
    cdef int32_t join(self, int32_t left, int32_t right, int32_t symbol) except -1 nogil
    cdef int32_t discover(self, int32_t state, int32_t symbol) except -1 nogil
    cdef int32_t read(
        self, int32_t state, const unsigned char* data, Py_ssize_t size
    ) except -1 nogil
    cdef int walk(
        self, const Node* nodes, int32_t top, int32_t* path, int32_t state, uint32_t* bits
    ) except -1 nogil
    cdef list named_tokens(self, int32_t state, Py_ssize_t count)


cdef inline Facts* facts_of(States states, int32_t state) noexcept nogil:
    return <Facts*>states.facts.at + state
