"""Sets of allowed tokens, and choosing among them straight from the model's logits."""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free, malloc, qsort
from libc.string cimport memcpy, memset

from tokentrie.kernels.tasks cimport LogitKernels

from array import array

from tokentrie.kernels.dispatch import instruction_sets, kernel_address

cdef enum:
    SHORT = 1024  # up to here, gathering members' logits beats a pass over the whole row
    SHORT_WORDS = 32

cdef float NOTHING = 1e-30  # the kernels' exponential stops short of 0, even for minus infinity
cdef const LogitKernels* kernels
cdef uint32_t[SHORT_WORDS] ALL_ONES
memset(ALL_ONES, 0xFF, sizeof(ALL_ONES))


def use_instruction_set(name):
    global kernels
    cdef uintptr_t address = kernel_address("logits", name)
    if not address:
        raise ValueError(f"this processor does not run {name}")
    kernels = <const LogitKernels*>address


use_instruction_set(instruction_sets()[0])


def uniform(uint64_t seed, uint64_t position):
    """A number in [0, 1) that depends only on its arguments, so that drafts cannot shift it."""
    return (mix(mix(seed) + position * 0x9E3779B97F4A7C15ULL) >> 11) / 9007199254740992.0


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    """The SplitMix64 finalizer."""
    x += 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return x ^ x >> 31


cdef inline uint32_t count_ones(uint32_t x) noexcept nogil:
    x -= x >> 1 & 0x55555555u
    x = (x & 0x33333333u) + (x >> 2 & 0x33333333u)
    return <uint32_t>(((x + (x >> 4)) & 0x0F0F0F0Fu) * 0x01010101u) >> 24


cdef void list_bits(const uint32_t* bits, Py_ssize_t size, int32_t* ids) noexcept nogil:
    cdef Py_ssize_t word
    cdef uint32_t rest
    for word in range(word_count(size)):
        rest = bits[word]
        while rest:
            ids[0] = <int32_t>(word * 32 + count_ones(~rest & (rest - 1)))
            ids += 1
            rest &= rest - 1


cdef uint32_t* new_bits(Py_ssize_t size) except NULL:
    if size <= 0:
        raise ValueError("a vocabulary needs at least one token")
    cdef uint32_t* bits = <uint32_t*>calloc(word_count(size), 4)
    if not bits:
        raise MemoryError
    return bits


cdef TokenSet set_from_bits(uint32_t* bits, Py_ssize_t size):
    cdef TokenSet tokens = TokenSet.__new__(TokenSet)
    tokens.take(bits, size)
    return tokens


cdef struct Row:  # a set's logits in the form that the kernels read
    const float* logits
    const uint32_t* mask
    Py_ssize_t count
    Py_ssize_t best
    float[SHORT] gathered
    uint32_t[SHORT_WORDS] gathered_mask


cdef int open_row(TokenSet tokens, const float[::1] logits, Row* row) except -1:
    if logits.shape[0] != tokens.size:
        raise ValueError(f"expected {tokens.size} logits, got {logits.shape[0]}")
    cdef Py_ssize_t i
    row.logits, row.mask, row.count = &logits[0], tokens.bits, tokens.size
    with nogil:
        if not tokens.bits:
            for i in range(tokens.count):
                row.gathered[i] = row.logits[tokens.ids[i]]
            memcpy(row.gathered_mask, ALL_ONES, sizeof(ALL_ONES))
            if tokens.count % 32:
                row.gathered_mask[tokens.count // 32] = (1u << tokens.count % 32) - 1
            row.logits, row.mask, row.count = row.gathered, row.gathered_mask, tokens.count
        row.best = kernels.best(row.logits, row.mask, row.count)
    if row.best < 0:
        raise FloatingPointError("the logits of the allowed tokens are not finite")
    return 0


cdef struct Candidate:
    float weight
    int32_t index


cdef int heavier_first(const void* left, const void* right) noexcept nogil:
    cdef const Candidate* a = <const Candidate*>left
    cdef const Candidate* b = <const Candidate*>right
    if a.weight != b.weight:
        return -1 if a.weight > b.weight else 1
    return a.index - b.index


cdef Py_ssize_t shortlist(
    const float* weights, Py_ssize_t count, double total, Py_ssize_t top_k, double top_p,
    Candidate* kept,
) noexcept nogil:
    """Applies top-k, then top-p, and returns how many candidates are left."""
    cdef Py_ssize_t size, i
    cdef double mass
    # Sorting a whole vocabulary is slow, so lower a floor until enough lies above it.
    cdef float floor = 1e-3 if top_k or top_p < 1 else NOTHING
    while True:
        size, mass = 0, 0
        for i in range(count):
            if weights[i] > floor:
                kept[size] = Candidate(weights[i], <int32_t>i)
                size += 1
                mass += weights[i]
        if floor == NOTHING or (size >= top_k if top_k else mass >= top_p * total):
            break
        floor = floor * <float>0.02 if floor > 1e-12 else NOTHING
    if not top_k and top_p >= 1:
        return size
    qsort(kept, size, sizeof(Candidate), heavier_first)
    if top_k:
        size, total = min(size, top_k), 0
        for i in range(size):
            total += kept[i].weight
    mass = 0
    for i in range(size):
        mass += kept[i].weight
        if mass >= top_p * total:
            return i + 1
    return size


cdef Py_ssize_t draw(
    const Candidate* kept, Py_ssize_t size, double min_p, double uniform, Py_ssize_t best
) noexcept nogil:
    cdef double mass = 0
    cdef Py_ssize_t i
    for i in range(size):  # the best token weighs 1, so min-p is a plain threshold
        if kept[i].weight >= min_p:
            mass += kept[i].weight
    mass *= uniform
    for i in range(size):
        if kept[i].weight >= min_p:
            mass -= kept[i].weight
            if mass < 0:
                return kept[i].index
    return best


@cython.final
cdef class TokenSet:
    def __init__(self, tokens, Py_ssize_t vocabulary_size):
        cdef Py_ssize_t token
        members = list(tokens)
        if members and not 0 <= min(members) <= max(members) < vocabulary_size:
            raise ValueError("a token id lies outside the vocabulary")
        if self.size:
            raise TypeError("token sets are immutable")
        self.bits = new_bits(vocabulary_size)
        for token in members:
            set_bit(self.bits, token)
        self.take(self.bits, vocabulary_size)

    def __dealloc__(self):
        free(self.ids)
        free(self.bits)

    cdef int take(self, uint32_t* bits, Py_ssize_t size) except -1:
        """Becomes the owner of `bits`."""
        cdef Py_ssize_t word, count = 0
        for word in range(word_count(size)):
            count += count_ones(bits[word])
        self.bits, self.size, self.count = bits, size, count
        if count <= SHORT:
            self.ids = <int32_t*>malloc(4 * count + 4)
            if not self.ids:
                raise MemoryError
            list_bits(bits, size, self.ids)
            free(bits)
            self.bits = NULL
        return 0

    cdef void write_bits(self, uint32_t* bits) noexcept nogil:
        """Into a cleared bitmask."""
        cdef Py_ssize_t i
        if self.bits:
            memcpy(bits, self.bits, 4 * word_count(self.size))
        else:
            for i in range(self.count):
                set_bit(bits, self.ids[i])

    @staticmethod
    def from_bitmask(const unsigned char[::1] bitmask not None, Py_ssize_t vocabulary_size):
        if bitmask.shape[0] * 8 < vocabulary_size:
            raise ValueError("the bitmask is shorter than the vocabulary")
        cdef uint32_t* bits = new_bits(vocabulary_size)
        memcpy(bits, &bitmask[0], (vocabulary_size + 7) // 8)
        if vocabulary_size % 32:
            bits[vocabulary_size // 32] &= (1u << vocabulary_size % 32) - 1
        return set_from_bits(bits, vocabulary_size)

    def bitmask(self):
        cdef bytearray bitmask = bytearray(4 * word_count(self.size))
        self.write_bits(<uint32_t*><char*>bitmask)
        return bytes(bitmask)

    def dump(self):
        if self.bits or self.count >= word_count(self.size):
            return self.bitmask()
        return (<char*>self.ids)[:4 * self.count]  # shorter than a bitmask, which tells them apart

    @staticmethod
    def load(data, Py_ssize_t vocabulary_size):
        if len(data) < 4 * word_count(vocabulary_size):
            return TokenSet(array("i", bytes(data)), vocabulary_size)
        return TokenSet.from_bitmask(data, vocabulary_size)

    def __len__(self):
        return self.count

    def __iter__(self):
        cdef bytearray ids = bytearray(4 * self.count)
        if self.bits:
            list_bits(self.bits, self.size, <int32_t*><char*>ids)
        else:
            memcpy(<char*>ids, self.ids, 4 * self.count)
        return iter(memoryview(ids).cast("i"))

    def __contains__(self, Py_ssize_t token):
        cdef Py_ssize_t low = 0, high = self.count, middle
        if self.bits:
            return 0 <= token < self.size and self.bits[token >> 5] >> (token & 31) & 1
        while low < high:
            middle = (low + high) // 2
            if self.ids[middle] < token:
                low = middle + 1
            else:
                high = middle
        return low < self.count and self.ids[low] == token

    def __and__(self, TokenSet other not None):
        return combine(self, other, 0)

    def __sub__(self, TokenSet other not None):
        return combine(self, other, 0xFFFFFFFFu)

    @property
    def is_short(self):
        return self.bits == NULL

    @property
    def nbytes(self):
        return 4 * (word_count(self.size) if self.bits else self.count)

    def argmax(self, const float[::1] logits not None):
        cdef Row row
        open_row(self, logits, &row)
        return row.best if self.bits else self.ids[row.best]

    def log_total(self, const float[::1] logits not None):
        cdef Row row
        open_row(self, logits, &row)
        cdef float top = row.logits[row.best], total
        cdef float* weights = <float*>malloc(word_count(row.count) * 32 * sizeof(float))
        if not weights:
            raise MemoryError
        with nogil:
            total = kernels.weigh(row.logits, row.mask, row.count, top, 1, weights)
        free(weights)
        return top + log(total)

    def sample(
        self, const float[::1] logits not None, double uniform, double temperature,
        Py_ssize_t top_k=0, double top_p=1, double min_p=0,
    ):
        cdef Row row
        open_row(self, logits, &row)
        cdef Py_ssize_t room = word_count(row.count) * 32, size, index
        cdef float* weights = <float*>malloc(room * (sizeof(float) + sizeof(Candidate)))
        if not weights:
            raise MemoryError
        cdef Candidate* kept = <Candidate*>(weights + room)
        cdef float total, scale = <float>(1 / min(max(temperature, 1e-6), 1e6))
        with nogil:
            total = kernels.weigh(
                row.logits, row.mask, row.count, row.logits[row.best], scale, weights
            )
            size = shortlist(weights, row.count, total, max(top_k, 0), top_p, kept)
            index = draw(kept, size, min_p, uniform, row.best)
        free(weights)
        return index if self.bits else self.ids[index]


cdef TokenSet combine(TokenSet left, TokenSet right, uint32_t flip):
    if left.size != right.size:
        raise ValueError("the sets belong to different vocabularies")
    cdef bytearray other = bytearray(4 * word_count(left.size))
    cdef uint32_t* other_bits = <uint32_t*><char*>other
    cdef uint32_t* bits = new_bits(left.size)
    cdef Py_ssize_t word
    left.write_bits(bits)
    right.write_bits(other_bits)
    for word in range(word_count(left.size)):
        bits[word] &= other_bits[word] ^ flip
    return set_from_bits(bits, left.size)
