# What threads need to share work without locks.
from libc.stdint cimport int64_t


cdef extern from * nogil:
    """
    #include <stdatomic.h>
    #ifdef _WIN32
    #include <windows.h>
    #define sched_yield SwitchToThread
    #else
    #include <sched.h>
    #endif
    #if defined(__x86_64__) || defined(_M_X64)
    #include <emmintrin.h>
    #define relax() _mm_pause()
    #elif defined(__aarch64__)
    #define relax() __asm__ volatile("isb")
    #else
    #define relax()
    #endif
    """
    ctypedef int64_t Atomic "_Atomic int64_t"
    int64_t atomic_load(Atomic* place)
    void atomic_store(Atomic* place, int64_t value)
    int64_t atomic_fetch_add(Atomic* place, int64_t amount)  # returns the value before
    bint atomic_compare_exchange_strong(Atomic* place, int64_t* expected, int64_t value)
    void sched_yield()
    void relax()  # for some nanoseconds, in which a sibling thread has the whole core
