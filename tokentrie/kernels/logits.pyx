"""The two passes over a row of logits: masked argmax and masked exponentials."""

from libc.math cimport INFINITY, isfinite, isnan
from libc.stdint cimport uint32_t, uintptr_t
from libc.string cimport memcpy, memset

from tokentrie.kernels.simd cimport (
    LANES, f_add, f_exp, f_load, f_max, f_mul, f_select, f_set, f_store, f_sub, f_sum, f_top, vf,
)
from tokentrie.kernels.tasks cimport LogitKernels

cdef enum:
    WORD = 32    # logits per mask word
    STRETCH = 32  # words between looks at the running maximum


cdef inline const float* word_of(
    const float* logits, Py_ssize_t word, Py_ssize_t count, float* spare
) noexcept nogil:
    """The last word is read from a padded copy, since the row may end inside it."""
    if (word + 1) * WORD <= count:
        return logits + word * WORD
    memset(spare, 0, WORD * sizeof(float))
    memcpy(spare, logits + word * WORD, (count - word * WORD) * sizeof(float))
    return spare


cdef Py_ssize_t best(const float* logits, const uint32_t* mask, Py_ssize_t count) noexcept nogil:
    cdef float[WORD] spare
    cdef Py_ssize_t words = (count + WORD - 1) // WORD, winner = 0, stretch, word, part, token
    cdef const float* row
    cdef float top = -INFINITY, stretch_top
    cdef vf lowest = f_set(-INFINITY), even, odd, first, second
    cdef vf poison = f_set(0)  # a maximum can drop a NaN; a sum cannot
    for stretch from 0 <= stretch < words by STRETCH:
        even = odd = lowest
        for word in range(stretch, min(stretch + STRETCH, words)):
            row = word_of(logits, word, count, spare)
            for part from 0 <= part < WORD by 2 * LANES:
                first = f_select(mask[word] >> part, f_load(row + part), lowest)
                second = f_select(mask[word] >> (part + LANES), f_load(row + part + LANES), lowest)
                even, odd = f_max(even, first), f_max(odd, second)
                poison = f_add(poison, f_add(first, second))
        stretch_top = f_top(f_max(even, odd))
        if stretch_top > top:
            top, winner = stretch_top, stretch
    if isnan(f_sum(poison)) or not isfinite(top):
        return -1
    for token in range(winner * WORD, count):
        if logits[token] == top and mask[token // WORD] >> (token % WORD) & 1:
            return token
    return -1


cdef float weigh(
    const float* logits, const uint32_t* mask, Py_ssize_t count, float top, float scale,
    float* weights,
) noexcept nogil:
    cdef float[WORD] spare
    cdef Py_ssize_t word, part
    cdef const float* row
    cdef vf weight, subtotal
    cdef double total = 0
    for word in range((count + WORD - 1) // WORD):
        row = word_of(logits, word, count, spare)
        subtotal = f_set(0)
        for part from 0 <= part < WORD by LANES:
            weight = f_select(mask[word] >> part, f_load(row + part), f_set(top))
            weight = f_exp(f_mul(f_sub(weight, f_set(top)), f_set(scale)))
            weight = f_select(mask[word] >> part, weight, f_set(0))
            f_store(weights + word * WORD + part, weight)
            subtotal = f_add(subtotal, weight)
        total += f_sum(subtotal)
    return <float>total


cdef LogitKernels table = LogitKernels(best, weigh)
ADDRESS = <uintptr_t>&table
