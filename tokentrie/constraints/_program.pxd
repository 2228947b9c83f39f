from libc.stdint cimport int32_t

from tokentrie.constraints._ints cimport Ints


cdef enum Operation:
    RETURN      # to the caller's `then`, or accept outside any call
    RANGE       # read a symbol from `first` to `last`, then go to `then`
    SPLIT       # go on at both `first` and `then`
    CALL        # run the rule at `first`, reporting span `last`, then go to `then`
    JUMP        # go to `then`
    PLAIN_LOOP  # a jump to where all text that needs no JSON escape is legal


cdef enum:
    FIRST_TOKEN = 256  # symbols below this are bytes; token t is the symbol FIRST_TOKEN + t


cdef struct Instruction:
    int32_t operation, first, last, then


cdef class Program:
    cdef Ints code  # instructions; a node is an index into them

    cdef int32_t emit(self, Operation kind, int32_t first, int32_t last, int32_t then) except -1
    cdef int32_t checked(self, Py_ssize_t node) except -1
