"""A `llama_sampler` that keeps generation inside a token trie.

libllama is not linked: whoever loaded it passes in the addresses of the functions needed.
"""

from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from tokentrie._trie cimport Node, Trie, find_child


cdef extern from "<stdbool.h>":
    ctypedef bint c_bool "bool"

cdef extern from "Python.h":
    int Py_IsInitialized() nogil


# These four mirror llama.h.
cdef struct Candidate:
    int32_t id
    float logit
    float p

cdef struct Candidates:
    Candidate* data
    size_t size
    int64_t selected
    c_bool sorted

cdef struct Sampler:
    void* hooks
    void* context

cdef struct Interface:
    const char* (*name)(const Sampler*) noexcept nogil
    void (*accept)(Sampler*, int32_t) noexcept nogil
    void (*apply)(Sampler*, Candidates*) noexcept nogil
    void (*reset)(Sampler*) noexcept nogil
    Sampler* (*clone)(const Sampler*) noexcept nogil
    void (*release)(Sampler*) noexcept nogil
    void* optional_hooks[16]  # null; llama.h has 6, and keeps adding more

ctypedef Sampler* (*SamplerInit)(Interface*, void*) noexcept nogil
ctypedef int32_t (*CountTokens)(const void*) noexcept nogil
ctypedef const char* (*TokenText)(const void*, int32_t) noexcept nogil
ctypedef c_bool (*EndsText)(const void*, int32_t) noexcept nogil

cdef enum:
    INACTIVE = -1  # in place of a node, after a token that left the trie
    CHILD = 1
    TERMINATOR = 2

cdef struct Walk:
    PyObject* trie  # an owned reference, so that the cache may drop its own
    const Node* nodes
    SamplerInit sampler_init
    int32_t node
    int32_t token_count
    bint greedy
    # One byte of CHILD and TERMINATOR flags per token follows.


cdef inline uint8_t* flags_of(const Walk* walk) noexcept nogil:
    return <uint8_t*>(walk + 1)


cdef void toggle_children(Walk* walk) noexcept nogil:
    cdef int32_t child = walk.node + 1
    while child < walk.nodes[walk.node].end:
        flags_of(walk)[walk.nodes[child].symbol] ^= CHILD
        child = walk.nodes[child].end


cdef const char* name(const Sampler* sampler) noexcept nogil:
    return "token-trie"


cdef void accept(Sampler* sampler, int32_t token) noexcept nogil:
    cdef Walk* walk = <Walk*>sampler.context
    if walk.node != INACTIVE:
        walk.node = find_child(walk.nodes, walk.node, token)


cdef void apply(Sampler* sampler, Candidates* candidates) noexcept nogil:
    cdef Walk* walk = <Walk*>sampler.context
    if walk.node == INACTIVE or walk.nodes[walk.node].end == walk.node + 1:
        return
    cdef uint8_t legal = CHILD | TERMINATOR if walk.nodes[walk.node].value >= 0 else CHILD
    cdef Candidate* candidate
    cdef Candidate* best = NULL
    cdef size_t index
    toggle_children(walk)
    for index in range(candidates.size):
        candidate = &candidates.data[index]
        if not (0 <= candidate.id < walk.token_count and flags_of(walk)[candidate.id] & legal):
            candidate.logit = -INFINITY
        elif not walk.greedy:
            continue
        elif best == NULL or candidate.logit > best.logit:
            # Only the winner stays, so that no later sampler in the chain can pick another.
            if best != NULL:
                best.logit = -INFINITY
            best = candidate
            candidates.selected = <int64_t>index
        else:
            candidate.logit = -INFINITY
    toggle_children(walk)
    candidates.sorted = False


cdef void reset(Sampler* sampler) noexcept nogil:
    (<Walk*>sampler.context).node = 0


cdef Sampler* clone(const Sampler* sampler) noexcept with gil:
    cdef const Walk* original = <Walk*>sampler.context
    cdef size_t size = sizeof(Walk) + original.token_count
    cdef Walk* walk = <Walk*>calloc(1, size)
    if walk == NULL:
        return NULL
    memcpy(walk, original, size)
    Py_INCREF(<object>walk.trie)
    return walk.sampler_init(&interface, walk)


cdef void drop(PyObject* reference) noexcept with gil:
    Py_DECREF(<object>reference)


cdef void release(Sampler* sampler) noexcept nogil:
    if Py_IsInitialized():  # a C host may free its chain after the interpreter has gone
        drop((<Walk*>sampler.context).trie)
    free(sampler.context)


cdef Interface interface
interface.name = name
interface.accept = accept
interface.apply = apply
interface.reset = reset
interface.clone = clone
interface.release = release


def count_tokens(functions, uintptr_t vocab):
    return (<CountTokens><uintptr_t>functions[1])(<void*>vocab)


def create(functions, uintptr_t vocab, Trie trie not None, bint greedy):
    cdef TokenText text = <TokenText><uintptr_t>functions[2]
    cdef EndsText ends_text = <EndsText><uintptr_t>functions[3]
    cdef SamplerInit sampler_init = <SamplerInit><uintptr_t>functions[0]
    cdef int32_t token_count = count_tokens(functions, vocab)
    cdef int32_t node, token
    cdef bint has_inner_leaf = False
    for node in range(1, trie.count):
        if trie.nodes[node].symbol >= token_count:
            raise ValueError("the trie holds a token that the vocabulary lacks")
        has_inner_leaf |= trie.nodes[node].value >= 0 and trie.nodes[node].end > node + 1

    cdef Walk* walk = <Walk*>calloc(1, sizeof(Walk) + token_count)
    if walk == NULL:
        raise MemoryError
    walk[0] = Walk(<PyObject*>trie, trie.nodes, sampler_init, 0, token_count, greedy)
    Py_INCREF(trie)
    if has_inner_leaf:
        for token in range(token_count):
            if text(<void*>vocab, token)[0] == c'"' or ends_text(<void*>vocab, token):
                flags_of(walk)[token] = TERMINATOR
    return <uintptr_t>sampler_init(&interface, walk)
