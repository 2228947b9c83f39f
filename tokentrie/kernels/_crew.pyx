"""Threads that help with a short pass.

A step's shares go to whoever comes for them, the caller included. So nobody waits for a helper that
is asleep or has no core, only for one that is in the middle of a share.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from tokentrie.kernels.atomics cimport (
    Atomic, atomic_compare_exchange_strong, atomic_fetch_add, atomic_load, atomic_store, relax,
    sched_yield,
)

import os


cdef extern from "pythread.h" nogil:  # none of these needs the GIL
    ctypedef void* PyThread_type_lock
    enum:
        WAIT_LOCK
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock lock, int waits)
    void PyThread_release_lock(PyThread_type_lock lock)
    unsigned long PyThread_start_new_thread(void (*start)(void*) noexcept nogil, void* argument)


cdef enum:
    MOST_HELPERS = 15
    LOOKS = 64        # for work, before a thread offers its core to others
    IDLE_TURNS = 200  # of those between passes, before a helper sleeps: about 0.3 ms


cdef struct Helper:
    Atomic asleep
    PyThread_type_lock alarm


cdef struct Crew:
    # Shares are numbered for ever, so that a helper who comes late cannot take an old one.
    Atomic taken, released, done
    Atomic passes  # under way, with the crew or without
    Atomic wanted  # helpers, by the pass that has the crew
    Work work
    void* job
    int64_t first, stop
    int shares, hired
    Helper[MOST_HELPERS] helpers


cdef Crew crew


cdef bint take_share() noexcept nogil:
    cdef int64_t number, stop
    cdef int shares, _
    for _ in range(LOOKS):
        number = atomic_load(&crew.taken)
        if number < atomic_load(&crew.released) and atomic_compare_exchange_strong(
            &crew.taken, &number, number + 1
        ):
            shares, stop, number = crew.shares, crew.stop, number - crew.first
            crew.work(crew.job, <int>(number // shares), <int>(number % shares), shares)
            number += crew.first + shares - number % shares  # where this step ends
            if atomic_fetch_add(&crew.done, 1) + 1 == number < stop:
                atomic_store(&crew.released, number + shares)
            return True
        relax()
    sched_yield()
    return False


cdef void assist(void* own) noexcept nogil:
    cdef Helper* helper = <Helper*>own
    cdef int idle = 0
    while True:
        idle = 0 if take_share() or atomic_load(&crew.wanted) > helper - crew.helpers else idle + 1
        if idle == IDLE_TURNS:
            atomic_store(&helper.asleep, 1)
            PyThread_acquire_lock(helper.alarm, WAIT_LOCK)
            idle = 0


cdef void hire(int helpers) noexcept nogil:
    """If the system has no more threads to give, fewer do the work."""
    cdef Helper* helper
    while crew.hired < helpers:
        helper = crew.helpers + crew.hired
        crew.hired += 1
        helper.alarm = PyThread_allocate_lock()
        if helper.alarm:
            PyThread_acquire_lock(helper.alarm, WAIT_LOCK)
            PyThread_start_new_thread(assist, helper)


cdef void run_steps(Work work, void* job, int steps, int threads) noexcept nogil:
    """Only a pass that runs alone gets help. Where there are several, they have the cores."""
    cdef int helpers = min(threads - 1, MOST_HELPERS), i
    if atomic_fetch_add(&crew.passes, 1) or helpers < 1:
        for i in range(steps):
            work(job, i, 0, 1)
    else:
        hire(helpers)
        crew.work, crew.job, crew.shares = work, job, helpers + 1
        crew.first = atomic_load(&crew.done)
        crew.stop = crew.first + steps * crew.shares
        atomic_store(&crew.wanted, helpers)
        atomic_store(&crew.released, crew.first + crew.shares)
        while atomic_load(&crew.done) < crew.stop:
            for i in range(helpers):
                if atomic_load(&crew.helpers[i].asleep):
                    atomic_store(&crew.helpers[i].asleep, 0)
                    PyThread_release_lock(crew.helpers[i].alarm)
            take_share()
        atomic_store(&crew.wanted, 0)
    atomic_fetch_add(&crew.passes, -1)


def _forget():
    """A forked child has none of the threads."""
    memset(&crew, 0, sizeof(crew))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
