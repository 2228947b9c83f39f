"""Holds a model's repacked matrices, which take the place of its mapped pages in memory.

The mapping stays valid, so an op that reads an original only brings its pages back.
"""

cimport cython
from libc.stdint cimport uintptr_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport strcmp

from tokentrie.kernels.tasks cimport PLANE_GAP, PLANES, Q8_0, ROW_GROUP


cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #include <unistd.h>
    static void advise(const char *start, size_t size, int advice) { /* on the whole pages */
        uintptr_t page = sysconf(_SC_PAGESIZE), first = ((uintptr_t)start + page - 1) & -page;
        uintptr_t stop = ((uintptr_t)start + size) & -page;
        if (first < stop) madvise((void *)first, stop - first, advice);
    }
    #else
    #define advise(start, size, advice)
    #endif
    """
    enum:
        MADV_DONTNEED
        MADV_HUGEPAGE
        MADV_NOHUGEPAGE
    void advise(const char* start, size_t size, int advice)


cdef enum:
    MOST_COPIES = 2048
    SLICE = 8 << 20  # bytes of the file that a thread copies before it gives their pages back


cdef Copy* find_copy(const Store* store, const Tensor* weights) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(store.count if store else 0):
        if store.copies[i].original == weights.data:
            return store.copies + i
    return NULL


cdef Copy* add_copy(Store* store, const Tensor* weights) noexcept nogil:
    """Finds or makes room for the copy of a whole matrix in the file. NULL if it gets none."""
    cdef size_t size = weights.ne[1] * weights.nb[1] + PLANES * PLANE_GAP
    if not (
        store and weights.type == Q8_0 and weights.ne[1] % ROW_GROUP == 0 and not weights.view_src
        # Pages of any other memory would be lost when they are given back.
        and weights.buffer and strcmp(store.buffer_name(weights.buffer), b"CPU_Mapped") == 0
    ):
        return NULL
    cdef Copy* copy = find_copy(store, weights)
    cdef size_t start = store.used + -(<uintptr_t>store.memory + store.used) % 64
    if not copy and store.count < MOST_COPIES and start + size <= store.size:
        copy = store.copies + store.count
        copy[0] = Copy(weights.data, store.memory + start, False)
        store.count, store.used = store.count + 1, start + size
    return copy


cdef void fill_share(
    Copy* copy, const MatmulKernel* kernel, const Matmul* task, int thread, int threads
) noexcept nogil:
    cdef Py_ssize_t groups = task.rows // ROW_GROUP, row = groups * thread // threads * ROW_GROUP
    cdef Py_ssize_t stop = groups * (thread + 1) // threads * ROW_GROUP, rows
    while row < stop:
        rows = min((SLICE // (ROW_GROUP * task.row_bytes) + 1) * ROW_GROUP, stop - row)
        kernel.repack(task, row, row + rows, copy.data)
        if row + rows < stop:
            advise(copy.original + row * task.row_bytes, rows * task.row_bytes, MADV_DONTNEED)
        row += rows


cdef void finish_copy(Copy* copy, const Matmul* task) noexcept nogil:
    """After every share has been filled."""
    # This splits the mapping, so that a fault on a neighbour cannot map these pages along with it.
    advise(copy.original, task.rows * task.row_bytes, MADV_NOHUGEPAGE)
    advise(copy.original, task.rows * task.row_bytes, MADV_DONTNEED)
    copy.filled = True


@cython.final
cdef class Copies:
    def __cinit__(self, size_t size, uintptr_t buffer_name):
        size += MOST_COPIES * (PLANES * PLANE_GAP + 64)
        self.store.buffer_name = <const char* (*)(void*) noexcept nogil>buffer_name
        self.store.copies = <Copy*>calloc(MOST_COPIES, sizeof(Copy))
        self.store.memory = <char*>malloc(size)  # only the pages that get a copy take memory
        if self.store.copies and self.store.memory:
            self.store.size = size
            advise(self.store.memory, size, MADV_HUGEPAGE)

    def __dealloc__(self):
        free(self.store.memory)
        free(self.store.copies)

    @property
    def size(self):
        return self.store.used

    def close(self):
        free(self.store.memory)
        self.store.memory = NULL
        self.store.used = self.store.size = self.store.count = 0
