# Growable arrays of integers, and a table that numbers distinct runs of them. Zeroed is empty.
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcmp, memcpy, memset


cdef struct Ints:
    int32_t* at
    Py_ssize_t size, capacity


cdef inline int32_t* extend(Ints* ints, Py_ssize_t count) except NULL nogil:
    """Adds `count` uninitialized integers and returns the first. Earlier pointers go stale."""
    cdef Py_ssize_t capacity = max(2 * ints.capacity, ints.size + count, 64)
    cdef void* grown
    if ints.size + count > ints.capacity or not ints.at:
        grown = realloc(ints.at, capacity * 4)
        if not grown:
            with gil:
                raise MemoryError
        ints.at, ints.capacity = <int32_t*>grown, capacity
    ints.size += count
    return ints.at + ints.size - count


cdef inline int push(Ints* ints, int32_t value) except -1 nogil:
    extend(ints, 1)[0] = value
    return 0


cdef struct Interner:
    Ints items  # the runs, end to end
    Ints ends   # where each run stops
    Ints slots  # open addressing: a run's number, or -1


cdef inline const int32_t* run_at(const Interner* table, int32_t number) noexcept nogil:
    return table.items.at + (table.ends.at[number - 1] if number else 0)


cdef inline Py_ssize_t run_length(const Interner* table, int32_t number) noexcept nogil:
    return table.items.at + table.ends.at[number] - run_at(table, number)


cdef inline int32_t* slot_for(
    Interner* table, const int32_t* run, Py_ssize_t length
) noexcept nogil:
    cdef uint32_t code = 0
    cdef Py_ssize_t i
    cdef int32_t* slot
    for i in range(length):
        code = (code ^ <uint32_t>run[i]) * 0x9E3779B1u
        code ^= code >> 15
    while True:
        slot = table.slots.at + (code & (table.slots.size - 1))
        if slot[0] < 0 or (
            run_length(table, slot[0]) == length
            and memcmp(run_at(table, slot[0]), run, length * 4) == 0
        ):
            return slot
        code += 1


cdef inline int32_t intern(Interner* table, const int32_t* run, Py_ssize_t length) except -1 nogil:
    """Runs are numbered from 0 in order of first appearance."""
    cdef int32_t number
    if table.ends.size * 2 >= table.slots.size:
        extend(&table.slots, max(table.slots.size, 256))
        memset(table.slots.at, 0xFF, table.slots.size * 4)
        for number in range(table.ends.size):
            slot_for(table, run_at(table, number), run_length(table, number))[0] = number
    cdef int32_t* slot = slot_for(table, run, length)
    if slot[0] < 0:
        memcpy(extend(&table.items, length), run, length * 4)
        push(&table.ends, <int32_t>table.items.size)
        slot[0] = <int32_t>table.ends.size - 1
    return slot[0]


cdef inline Py_ssize_t interner_bytes(const Interner* table) noexcept nogil:
    return 4 * (table.items.size + table.ends.size + table.slots.size)


cdef inline void free_interner(Interner* table) noexcept nogil:
    free(table.items.at)
    free(table.ends.at)
    free(table.slots.at)
