"""Keeps llama.cpp's BLAS backend out of a context.

llama.cpp adds every device of the accelerator type to each context, and has no setting against it.
Such a backend takes large matmul nodes, and aborts on one that our hook has swapped. Unregistering
it would race with other threads, so instead it gives another type to the one thread that asks.
"""

from libc.stdint cimport uintptr_t


cdef extern from * nogil:
    """
    #ifdef _MSC_VER
    static __declspec(thread) int hidden;
    #else
    static _Thread_local int hidden;
    #endif
    """
    bint hidden


cdef enum:  # enum ggml_backend_dev_type
    ACCELERATOR = 3
    UNKNOWN = 7


cdef struct Device:  # how struct ggml_backend_device starts
    void* get_name
    void* get_description
    void* get_memory
    int (*get_type)(void* device) noexcept nogil


cdef int get_type(void* device) noexcept nogil:
    return UNKNOWN if hidden else ACCELERATOR


def hide(devices):
    global hidden
    cdef uintptr_t device
    for device in devices:
        (<Device*>device).get_type = get_type
    hidden = True


def show():
    global hidden
    hidden = False
