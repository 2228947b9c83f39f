"""Keeps the process alive when a mapped file is cut short under a pass.

Reading the lost part raises SIGBUS. The handler maps zeros over it, so that the pass ends and
`ModelFile.check` can raise. Any other SIGBUS goes to the handler that was there before.
"""

from libc.stdint cimport uintptr_t


cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <signal.h>
    #include <sys/mman.h>
    static struct sigaction earlier;
    static int (*mend)(uintptr_t);
    static void on_fault(int number, siginfo_t *fault, void *context) {
        if (fault->si_code > 0 && mend((uintptr_t)fault->si_addr)) return;
        sigaction(SIGBUS, &earlier, NULL); /* a real fault now comes again, and reaches it */
        if (fault->si_code <= 0) raise(SIGBUS);
    }
    static void catch_faults(int (*with)(uintptr_t)) {
        struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        if (!mend) mend = with, sigaction(SIGBUS, &ours, &earlier);
    }
    #define map_zeros(at, size) \\
        (mmap(at, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
    #else
    #define catch_faults(with)
    #define map_zeros(at, size) 0
    #endif
    """
    void catch_faults(int (*mend)(uintptr_t) noexcept nogil)
    bint map_zeros(void* start, size_t size)


cdef enum:
    MOST = 1024

cdef uintptr_t[MOST] starts, stops  # a free entry stops at 0


cdef int replace_mapping(uintptr_t address) noexcept nogil:
    cdef int i
    for i in range(MOST):
        if starts[i] <= address < stops[i]:
            return map_zeros(<void*>starts[i], stops[i] - starts[i])
    return False


def guard(uintptr_t start, uintptr_t stop):
    cdef int i
    catch_faults(replace_mapping)
    for i in range(MOST):
        if not stops[i]:
            starts[i] = start
            stops[i] = stop
            return


def release(uintptr_t start):
    cdef int i
    for i in range(MOST):
        if starts[i] == start:
            stops[i] = 0
