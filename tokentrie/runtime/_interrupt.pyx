"""Lets a cancel, a deadline or Ctrl-C stop llama.cpp in the middle of a long pass."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetInterrupt
from libc.stdint cimport int64_t, uintptr_t


cdef extern from "<stdbool.h>":
    ctypedef bint c_bool "bool"


cdef enum:
    INTERVAL = 50000  # microseconds; most passes end sooner and never take the GIL


@cython.final
cdef class Interrupt:
    cdef int64_t (*clock)() noexcept nogil
    cdef int64_t next_check
    cdef object check
    cdef object error

    def __cinit__(self, uintptr_t clock):
        self.clock = <int64_t (*)() noexcept nogil>clock

    @property
    def address(self):
        return <uintptr_t><void*>self

    def arm(self, check):
        self.check, self.error, self.next_check = check, None, self.clock() + INTERVAL

    def disarm(self):
        error, self.check, self.error = self.error, None, None
        if error is not None:
            raise error

    cdef bint poll(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
            if self.check is not None:
                self.check()
        except BaseException as error:
            self.error = error
        self.next_check = self.clock() + INTERVAL
        return self.error is not None


cdef c_bool should_abort(void* data) noexcept nogil:
    return (<Interrupt>data).clock() >= (<Interrupt>data).next_check and (<Interrupt>data).poll()


CALLBACK = <uintptr_t>should_abort

cdef object write_log = None


cdef void log(int level, const char* text, void* data) noexcept with gil:
    try:
        write_log(level, <bytes>text)
    except KeyboardInterrupt:
        PyErr_SetInterrupt()


def log_callback(function):
    global write_log
    write_log = function
    return <uintptr_t>log
