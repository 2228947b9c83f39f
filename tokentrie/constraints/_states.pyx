"""Subset construction on demand: a state is the set of places where a program may be.

Not thread-safe; `_automaton` holds the lock.
"""

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free, qsort
from libc.string cimport memset

from tokentrie.constraints._ints cimport (
    extend, free_interner, intern, interner_bytes, push, run_at, run_length,
)
from tokentrie._mask cimport set_bit
from tokentrie.constraints._program cimport CALL, FIRST_TOKEN, PLAIN_LOOP, RANGE, RETURN, SPLIT

from tokentrie.errors import ConstraintError

cdef enum:
    MAX_BYTES = 1 << 28
    FLAGS = 2  # integers before the threads in a set


cdef int ascending(const void* left, const void* right) noexcept nogil:
    return (<const int32_t*>left)[0] - (<const int32_t*>right)[0]


cdef inline int schedule(States self, int32_t node, int32_t frame) except -1 nogil:
    cdef int32_t* entry = extend(&self.pending, 2)
    entry[0], entry[1] = node, frame
    return 0


cdef inline const int32_t* thread_of(States self, int32_t state, Py_ssize_t i) noexcept nogil:
    return run_at(&self.threads, run_at(&self.sets, state)[FLAGS + i])


cdef inline Py_ssize_t thread_count(States self, int32_t state) noexcept nogil:
    return run_length(&self.sets, state) - FLAGS


cdef inline int32_t span_of(States self, int32_t frame) noexcept nogil:
    return run_at(&self.frames, frame)[2] if frame >= 0 else -1


cdef inline int32_t step(States self, int32_t state, unsigned char byte) except -1 nogil:
    cdef const Facts* facts = facts_of(self, state)
    cdef int32_t after = facts.successors
    if facts.only_byte != MANY_BYTES:
        if facts.only_byte != byte:
            return DEAD
    elif after != UNKNOWN:
        after = self.rows.at[after + byte]
    return after if after != UNKNOWN else self.discover(state, byte)


cdef int describe(States self, int32_t state, int32_t parent, int32_t symbol) except -1 nogil:
    cdef const int32_t* flags = run_at(&self.sets, state)
    cdef Facts facts = Facts(flags[0], flags[1], -1, NO_BYTE, False, UNKNOWN, parent, symbol)
    cdef const Instruction* waiting
    cdef Py_ssize_t i
    cdef int32_t span
    for i in range(thread_count(self, state)):
        waiting = self.code + thread_of(self, state, i)[0]
        span = span_of(self, thread_of(self, state, i)[1])
        if span >= 0 and (facts.span < 0 or span < facts.span):
            facts.span = span
        if waiting.first >= FIRST_TOKEN:
            facts.names_tokens = True
        elif waiting.first == waiting.last and facts.only_byte in (NO_BYTE, waiting.first):
            facts.only_byte = waiting.first
        else:
            facts.only_byte = MANY_BYTES
    (<Facts*>extend(&self.facts, sizeof(Facts) // 4))[0] = facts
    return 0


cdef int open_row(States self, int32_t state) except -1 nogil:
    """Marks illegal bytes at once, so that walks skip them without a search."""
    cdef int32_t* row = extend(&self.rows, 256)
    cdef const Instruction* waiting
    cdef Py_ssize_t i
    cdef int32_t byte
    memset(row, 0, 256 * 4)
    for i in range(thread_count(self, state)):
        waiting = self.code + thread_of(self, state, i)[0]
        for byte in range(waiting.first, min(waiting.last, 255) + 1):
            row[byte] = UNKNOWN
    facts_of(self, state).successors = <int32_t>self.rows.size - 256
    return 0


@cython.final
cdef class States:
    def __cinit__(self, Program program not None):
        self.program = program
        self.code = <const Instruction*>program.code.at
        self.settle(DEAD, 0)  # with nothing pending this numbers the dead state

    def __dealloc__(self):
        free_interner(&self.frames)
        free_interner(&self.threads)
        free_interner(&self.sets)
        free(self.facts.at)
        free(self.rows.at)
        free(self.seen.at)
        free(self.pending.at)
        free(self.found.at)

    cdef Py_ssize_t nbytes(self) noexcept nogil:
        return (
            interner_bytes(&self.frames) + interner_bytes(&self.threads)
            + interner_bytes(&self.sets) + 4 * (self.facts.size + self.rows.size + self.seen.size)
        )

    cdef int32_t begin(self, int32_t entry) except -1 nogil:
        self.pending.size = 0
        schedule(self, entry, -1)
        return self.settle(DEAD, 0)

    cdef int32_t settle(self, int32_t parent, int32_t symbol) except -1 nogil:
        """Runs the pending threads until each waits for a symbol, and numbers the result."""
        cdef int32_t[4] call
        cdef const int32_t* caller
        cdef int32_t thread, frame
        cdef Instruction now
        # Between two symbols, calls can nest deeper than this only by going round for ever.
        cdef Py_ssize_t too_deep = self.deepest + self.program.code.size // 4
        self.generation += 1
        self.found.size = 0
        memset(extend(&self.found, FLAGS), 0, 4 * FLAGS)
        while self.pending.size:
            if self.nbytes() > MAX_BYTES:
                with gil:
                    raise ConstraintError(
                        "the constraint is too long or ambiguous, or the text too deeply nested"
                    )
            self.pending.size -= 2
            thread = intern(&self.threads, self.pending.at + self.pending.size, 2)
            while self.seen.size <= thread:
                push(&self.seen, 0)
            if <uint32_t>self.seen.at[thread] == self.generation:
                continue
            self.seen.at[thread] = <int32_t>self.generation
            now = self.code[run_at(&self.threads, thread)[0]]
            frame = run_at(&self.threads, thread)[1]
            if now.operation == RANGE:
                push(&self.found, thread)
            elif now.operation == RETURN and frame < 0:
                self.found.at[0] = True
            elif now.operation == RETURN:
                caller = run_at(&self.frames, frame)
                schedule(self, caller[0], caller[1])
            elif now.operation == CALL:
                call[0], call[1] = now.then, frame
                call[2] = now.last if now.last >= 0 else span_of(self, frame)
                call[3] = run_at(&self.frames, frame)[3] + 1 if frame >= 0 else 0
                if call[3] > too_deep:
                    with gil:
                        raise ConstraintError("a rule calls itself before reading any text")
                self.deepest = max(self.deepest, call[3])
                schedule(self, now.first, intern(&self.frames, call, 4))
            else:
                self.found.at[1] |= now.operation == PLAIN_LOOP
                if now.operation == SPLIT:
                    schedule(self, now.first, frame)
                schedule(self, now.then, frame)
        qsort(self.found.at + FLAGS, self.found.size - FLAGS, 4, ascending)
        # Room first: a state must never be numbered and then left without its facts.
        extend(&self.facts, sizeof(Facts) // 4)
        self.facts.size -= sizeof(Facts) // 4
        cdef Py_ssize_t known = self.sets.ends.size
        cdef int32_t state = intern(&self.sets, self.found.at, self.found.size)
        if state == known:
            describe(self, state, parent, symbol)
        return state

    cdef int32_t join(self, int32_t left, int32_t right, int32_t symbol) except -1 nogil:
        """The state that is in both at once."""
        cdef int32_t[2] both = [left, right]
        cdef int32_t state
        cdef Py_ssize_t i
        if left == DEAD or right == DEAD:
            return max(left, right)
        self.pending.size = 0
        for state in both:
            if facts_of(self, state).accepts:
                schedule(self, 0, -1)  # the node that ends an answer
            for i in range(thread_count(self, state)):
                schedule(self, thread_of(self, state, i)[0], thread_of(self, state, i)[1])
        return self.settle(DEAD, symbol)

    cdef int32_t discover(self, int32_t state, int32_t symbol) except -1 nogil:
        """The state after `symbol`, remembered for all neighbouring bytes that act the same."""
        cdef int32_t low = 0, high = 255, byte
        cdef const Instruction* waiting
        cdef Py_ssize_t i
        self.pending.size = 0
        for i in range(thread_count(self, state)):
            waiting = self.code + thread_of(self, state, i)[0]
            if waiting.last < symbol:
                low = max(low, waiting.last + 1)
            elif waiting.first > symbol:
                high = min(high, waiting.first - 1)
            else:
                low, high = max(low, waiting.first), min(high, waiting.last)
                schedule(self, waiting.then, thread_of(self, state, i)[1])
        cdef int32_t after = self.settle(state, symbol)
        if symbol >= FIRST_TOKEN:
            return after
        if facts_of(self, state).only_byte != MANY_BYTES:
            facts_of(self, state).successors = after
            return after
        if facts_of(self, state).successors == UNKNOWN:
            open_row(self, state)
        for byte in range(low, high + 1):
            self.rows.at[facts_of(self, state).successors + byte] = after
        return after

    cdef int32_t read(
        self, int32_t state, const unsigned char* data, Py_ssize_t size
    ) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(size):
            state = step(self, state, data[i])
        return state

    cdef int walk(
        self, const Node* nodes, int32_t top, int32_t* path, int32_t state, uint32_t* bits
    ) except -1 nogil:
        """Sets a bit for each token below `top` whose further bytes are legal from `state`.

        Returns whether there is one; with no `bits`, stops at the first. `path` is scratch for a
        state at each depth.
        """
        cdef int32_t node = top + 1
        cdef bint any_legal = False
        path[nodes[top].depth] = state
        while node < nodes[top].end:
            state = step(self, path[nodes[node].depth - 1], <unsigned char>nodes[node].symbol)
            if state == DEAD:
                node = nodes[node].end
                continue
            if nodes[node].value >= 0:
                if not bits:
                    return True
                any_legal = True
                set_bit(bits, nodes[node].value)
            path[nodes[node].depth] = state
            node += 1
        return any_legal

    cdef list named_tokens(self, int32_t state, Py_ssize_t count):
        """Of the vocabulary's `count` tokens, since a damaged range could hold billions."""
        cdef const Instruction* waiting
        cdef Py_ssize_t i, stop
        cdef set tokens = set()
        for i in range(thread_count(self, state)):
            waiting = self.code + thread_of(self, state, i)[0]
            if waiting.first >= FIRST_TOKEN:
                stop = min(waiting.last - FIRST_TOKEN + 1, count)
                tokens.update(range(waiting.first - FIRST_TOKEN, stop))
        return list(tokens)
