"""The built-in matcher: a program's states, walked against the vocabulary trie."""

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free

from tokentrie._mask cimport TokenSet, new_bits, set_bit, set_from_bits
from tokentrie.constraints._program cimport FIRST_TOKEN, Program
from tokentrie.constraints._states cimport DEAD, NO_BYTE, Facts, States, facts_of
from tokentrie._trie cimport Trie
from tokentrie._vocabulary cimport Vocabulary

from tokentrie.errors import ConstraintError

cdef enum:
    KEPT_BYTES = 1 << 22  # what an automaton may carry from one answer to the next
    SURVEYED_STATES = 4096
    SURVEYED_MASKS = 32
    WIDE = 26  # legal ASCII bytes; with fewer, a walk soon leaves the trie


@cython.final
cdef class Memo:
    """All that has been worked out about one program on one vocabulary."""

    cdef States states
    cdef Vocabulary vocabulary
    cdef int32_t first
    cdef dict masks, runs, spans  # by state
    cdef Py_ssize_t mask_bytes
    cdef bytearray path
    cdef cython.pymutex lock  # guards `states`, which grows while the GIL is released

    def __cinit__(self, Program program, int32_t entry, Vocabulary vocabulary):
        self.states, self.vocabulary = States(program), vocabulary
        self.first = self.states.begin(entry)
        self.masks, self.runs, self.spans = {}, {}, {}
        depth = max(vocabulary.trie.max_depth, vocabulary.breaking.max_depth)
        self.path = bytearray(4 * (depth + 1))

    cdef Py_ssize_t nbytes(self):
        return self.states.nbytes() + self.mask_bytes

    cdef Facts facts(self, int32_t state):
        with self.lock:
            return facts_of(self.states, state)[0]

    cdef int32_t read(self, int32_t state, bytes data) except -1:
        with self.lock:
            return self.states.read(state, data, len(data))

    cdef int32_t advance(self, int32_t state, Py_ssize_t token) except -1:
        cdef Vocabulary vocabulary = self.vocabulary
        cdef int32_t by_id = DEAD, by_text = DEAD
        if not 0 <= token < vocabulary.size:
            return DEAD
        cdef int32_t start = vocabulary.offsets[token], stop = vocabulary.offsets[token + 1]
        cdef int32_t symbol = <int32_t>(FIRST_TOKEN + token)
        with self.lock:
            if facts_of(self.states, state).names_tokens:
                by_id = self.states.discover(state, symbol)
            if start < stop and token not in vocabulary.reserved:
                by_text = self.states.read(state, vocabulary.text + start, stop - start)
            return self.states.join(by_id, by_text, symbol)

    cdef TokenSet compute_mask(self, int32_t state):
        cdef Vocabulary vocabulary = self.vocabulary
        cdef Facts facts = self.facts(state)
        cdef Trie trie = vocabulary.breaking if facts.plain_loop else vocabulary.trie
        cdef int32_t* path = <int32_t*><char*>self.path
        cdef uint32_t* bits = new_bits(vocabulary.size)
        cdef Py_ssize_t token
        try:
            with self.lock:
                with nogil:
                    if facts.plain_loop:
                        vocabulary.plain.write_bits(bits)
                    self.states.walk(trie.nodes, 0, path, state, bits)
                whole = self.states.named_tokens(state, vocabulary.size)
            for token in whole + list(vocabulary.end_tokens if facts.accepts else ()):
                if token < vocabulary.size:
                    set_bit(bits, token)
        except BaseException:
            free(bits)
            raise
        return set_from_bits(bits, vocabulary.size)

    cdef TokenSet remember(self, int32_t state, TokenSet allowed):
        self.masks[state] = allowed
        self.mask_bytes += allowed.nbytes + 100
        return allowed

    cdef int check_run(self, Py_ssize_t length) except -1:
        """A run with more steps than there are states goes round in a circle."""
        if length > self.states.sets.ends.size:
            raise ConstraintError("the constraint's fixed text never ends")
        return 0

    cdef tuple forced_bytes(self, int32_t state):
        """The bytes that must come next, and the state after them."""
        cdef bytearray data = bytearray()
        cdef Facts facts
        cdef unsigned char byte
        with self.lock:
            facts = facts_of(self.states, state)[0]
            while facts.only_byte >= 0 and not (facts.accepts or facts.names_tokens):
                self.check_run(len(data))
                byte = <unsigned char>facts.only_byte
                data.append(byte)
                state = self.states.read(state, &byte, 1)
                facts = facts_of(self.states, state)[0]
        return bytes(data), state

    cdef Py_ssize_t settled_length(self, bytes data, int32_t state_after) except -1:
        """How much of `data` lies before any legal token that could run past its end."""
        cdef Trie trie = self.vocabulary.trie
        cdef const unsigned char* text = data
        cdef int32_t* path = <int32_t*><char*>self.path
        cdef Py_ssize_t size = len(data), start
        cdef int32_t node
        with self.lock:
            for start in range(max(0, size - trie.max_depth), size):
                node = self.vocabulary.node_of(text + start, size - start)
                if node >= 0 and self.states.walk(trie.nodes, node, path, state_after, NULL):
                    return start
        return size

    cdef tuple compute_run(self, int32_t state):
        cdef Vocabulary vocabulary = self.vocabulary
        cdef Facts facts
        cdef int32_t state_after
        run = []
        while True:
            data, state_after = self.forced_bytes(state)
            if data:
                tokens = vocabulary.tokenize_start(data, self.settled_length(data, state_after))
                run += tokens
                state = self.read(state, vocabulary.spell(tokens))
            facts = self.facts(state)
            if facts.accepts or facts.only_byte != NO_BYTE:
                break
            with self.lock:
                tokens = self.states.named_tokens(state, vocabulary.size)
                self.check_run(len(run))
            if len(tokens) != 1:
                break
            run += tokens
            state = self.advance(state, tokens[0])
        return tuple(run), state

    cdef int count_legal_ascii(self, int32_t state) except -1:
        """Also numbers the states that those bytes lead to."""
        cdef unsigned char byte
        cdef int count = 0
        with self.lock:
            for byte in range(128):
                count += self.states.read(state, &byte, 1) != DEAD
        return count

    cdef bytes text_to(self, int32_t state):
        """Bytes that lead to `state`, or None if it was reached by naming a token."""
        cdef bytearray data = bytearray()
        cdef Facts facts
        while state != self.first:
            facts = self.facts(state)
            if facts.symbol >= FIRST_TOKEN or state == DEAD:
                return None
            data.append(facts.symbol)
            state = facts.parent
        data.reverse()
        return bytes(data)


@cython.final
@cython.freelist(64)
cdef class State:
    cdef Memo memo
    cdef int32_t number

    @property
    def may_end(self):
        return bool(self.memo.facts(self.number).accepts)

    @property
    def finished(self):
        cdef Facts facts = self.memo.facts(self.number)
        return bool(facts.accepts and facts.only_byte == NO_BYTE and not facts.names_tokens)

    @property
    def span(self):
        span = self.memo.spans.get(self.number)
        if span is None:
            span = self.memo.facts(self.memo.forced_bytes(self.number)[1]).span
            self.memo.spans[self.number] = span
        return span

    @property
    def place(self):
        return self.memo, self.number

    def allowed(self):
        allowed = self.memo.masks.get(self.number)
        if allowed is None:
            return self.memo.remember(self.number, self.memo.compute_mask(self.number))
        return allowed

    def after(self, Py_ssize_t token):
        return state_or_none(self.memo, self.memo.advance(self.number, token))

    def after_bytes(self, bytes data not None):
        return state_or_none(self.memo, self.memo.read(self.number, data))

    def forced_run(self):
        run = self.memo.runs.get(self.number)
        if run is None:
            run = self.memo.runs[self.number] = self.memo.compute_run(self.number)
        return run[0], state_or_none(self.memo, run[1])


cdef State state_or_none(Memo memo, int32_t number):
    if number == DEAD:
        return None
    cdef State state = State.__new__(State)
    state.memo, state.number = memo, number
    return state


@cython.final
cdef class Automaton:
    cdef readonly Program program
    cdef readonly int32_t entry
    cdef Memo memo

    def __cinit__(self, Program program not None, Py_ssize_t entry, Vocabulary vocabulary not None):
        self.program, self.entry = program.copy(), program.checked(entry)
        self.memo = Memo(self.program, self.entry, vocabulary)
        if self.memo.first == DEAD:
            raise ValueError("the program allows no answer")

    @property
    def nbytes(self):
        return self.memo.nbytes()

    def start(self):
        if self.memo.nbytes() > KEPT_BYTES + 64 * len(self.program):
            # Answers under way keep the old memo alive for as long as they need it.
            self.memo = Memo(self.program, self.entry, self.memo.vocabulary)
        return state_or_none(self.memo, self.memo.first)

    def costly_masks(self):
        # A memo of its own: the states that answers reached tell what was written.
        cdef Memo memo = Memo(self.program, self.entry, self.memo.vocabulary)
        cdef int32_t state = memo.first
        found = []
        while state < min(memo.states.sets.ends.size, SURVEYED_STATES):
            if len(found) == SURVEYED_MASKS or memo.nbytes() > KEPT_BYTES:
                break
            if memo.count_legal_ascii(state) >= WIDE:
                found.append((memo.text_to(state), memo.compute_mask(state)))
            state += 1
        return found

    def adopt_mask(self, bytes text not None, TokenSet allowed not None):
        cdef int32_t state = self.memo.read(self.memo.first, text)
        if state == DEAD or allowed.size != self.memo.vocabulary.size:
            raise ValueError("the mask belongs to another automaton")
        self.memo.remember(state, allowed)
