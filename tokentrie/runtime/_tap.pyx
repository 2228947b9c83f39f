"""Copies named nodes out of a running graph, and stops the graph after the last of them."""

cimport cython
from libc.stdint cimport uintptr_t
from libc.string cimport strcmp


cdef extern from "<stdbool.h>":
    ctypedef bint c_bool "bool"


cdef enum:
    MOST_NODES = 8


ctypedef c_bool (*Callback)(void* node, c_bool ask, void* data) noexcept nogil


cdef struct Shared:
    const char* (*name_of)(void* node) noexcept nogil
    size_t (*bytes_of)(void* node) noexcept nogil
    void (*copy)(void* node, void* target, size_t offset, size_t size) noexcept nogil
    Callback hook
    void* hook_data
    const char* names[MOST_NODES]  # in the order in which they run
    int count, copied
    bint stops
    char* target
    size_t size  # of each node's copy


cdef c_bool on_node(void* node, c_bool ask, void* data) noexcept nogil:
    cdef Shared* shared = <Shared*>data
    if not ask:
        if shared.copied < shared.count and shared.bytes_of(node) >= shared.size:
            shared.copy(node, shared.target + shared.copied * shared.size, 0, shared.size)
            shared.copied += 1
        return shared.copied < shared.count or not shared.stops
    if shared.copied == shared.count and shared.stops:
        return True  # With several backends, each later part of the graph must be stopped too.
    if shared.hook:
        shared.hook(node, True, shared.hook_data)
    return (
        shared.copied < shared.count
        and strcmp(shared.name_of(node), shared.names[shared.copied]) == 0
    )


CALLBACK = <uintptr_t>on_node


@cython.final
cdef class Tap:
    cdef Shared shared
    cdef object names, target

    def __cinit__(self, functions, uintptr_t hook, uintptr_t hook_data):
        cdef uintptr_t name_of, bytes_of, copy
        name_of, bytes_of, copy = functions
        self.shared.name_of = <const char* (*)(void*) noexcept nogil>name_of
        self.shared.bytes_of = <size_t (*)(void*) noexcept nogil>bytes_of
        self.shared.copy = <void (*)(void*, void*, size_t, size_t) noexcept nogil>copy
        self.shared.hook, self.shared.hook_data = <Callback>hook, <void*>hook_data

    @property
    def address(self):
        return <uintptr_t>&self.shared

    @property
    def copied(self):
        return self.shared.copied

    def begin_pass(self, tuple names, float[:, :, ::1] target, bint stops):
        if not len(names) <= min(MOST_NODES, target.shape[0]) or not target.size:
            raise ValueError("the nodes do not fit the target")
        self.names, self.target = names, target
        cdef bytes name
        for index, name in enumerate(names):
            self.shared.names[index] = name
        self.shared.count, self.shared.copied, self.shared.stops = len(names), 0, stops
        self.shared.target = <char*>&target[0, 0, 0]
        self.shared.size = 4 * target.shape[1] * target.shape[2]
