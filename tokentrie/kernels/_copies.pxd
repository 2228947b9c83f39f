cimport cython

from tokentrie.kernels.tasks cimport Matmul, MatmulKernel
from tokentrie.kernels.tensors cimport Tensor


cdef struct Copy:
    const char* original
    char* data
    bint filled


cdef struct Store:
    const char* (*buffer_name)(void* buffer) noexcept nogil
    char* memory
    size_t used, size
    Copy* copies
    Py_ssize_t count


@cython.final
cdef class Copies:
    cdef Store store


cdef Copy* find_copy(const Store* store, const Tensor* weights) noexcept nogil
cdef Copy* add_copy(Store* store, const Tensor* weights) noexcept nogil
cdef void fill_share(
    Copy* copy, const MatmulKernel* kernel, const Matmul* task, int thread, int threads
) noexcept nogil
cdef void finish_copy(Copy* copy, const Matmul* task) noexcept nogil
