"""A model's tokens as bytes, indexed for constraint walks."""

cimport cython
from libc.stdint cimport int32_t, uintptr_t

from tokentrie._mask cimport TokenSet
from tokentrie._trie cimport Trie, find_child

import hashlib
import re
from array import array
from codecs import getincrementaldecoder
from itertools import accumulate

from tokentrie.errors import ConstraintError

# Lone surrogates stand for bytes that are not whole UTF-8 characters.
BREAKS_STRING = re.compile('["\\\\\x00-\x1f\udc80-\udcff]')
BROKEN_BYTES = re.compile("([\udc80-\udcff]+)")


def packed(numbers):
    return array("i", numbers).tobytes()


cdef bint splits_character(bytes data, Py_ssize_t cut):
    return 0 <= cut < len(data) and data[cut] & 0xC0 == 0x80


@cython.final
cdef class Vocabulary:
    def __init__(self, pieces, end_tokens, markers=(), encode=None):
        if self.sections is not None:
            raise TypeError("vocabularies are immutable")
        end_tokens, markers = sorted(set(end_tokens)), sorted(set(markers))
        ordinary = list(pieces)
        for token in end_tokens + markers:
            if not 0 <= token < len(ordinary):
                raise ValueError(f"the token {token} lies outside the vocabulary")
            ordinary[token] = b""
        breaking = [
            piece if BREAKS_STRING.search(piece.decode("utf-8", "surrogateescape")) else b""
            for piece in ordinary
        ]
        plain = [token for token, piece in enumerate(ordinary) if piece and not breaking[token]]
        content = [
            b"".join(pieces) + b"\0",  # never empty
            packed(accumulate(map(len, pieces), initial=0)),
            packed(end_tokens),
            packed(markers),
        ]
        digest = hashlib.sha256(packed(map(len, content)) + b"".join(content)).digest()
        indexes = [
            Trie(ordinary).dump(), Trie(breaking).dump(), TokenSet(plain, len(ordinary)).bitmask()
        ]
        self.adopt(content + indexes + [digest])
        self.encode = encode

    cdef int adopt(self, sections) except -1:
        text, offsets, end_tokens, markers, trie, breaking, plain, digest = sections
        cdef const unsigned char[::1] text_view = text, offsets_view = offsets
        cdef Py_ssize_t size = offsets_view.shape[0] // 4 - 1, token
        if size < 1 or not text_view.shape[0] or <uintptr_t>&offsets_view[0] % 4:
            raise ValueError("the vocabulary is empty or misaligned")
        self.text, self.offsets = &text_view[0], <const int32_t*>&offsets_view[0]
        cdef bint sound = self.offsets[0] == 0 and self.offsets[size] <= text_view.shape[0]
        for token in range(size):
            sound &= self.offsets[token] <= self.offsets[token + 1]
        self.end_tokens = tuple(array("i", bytes(end_tokens)))
        self.markers = tuple(array("i", bytes(markers)))
        self.reserved = frozenset(self.end_tokens + self.markers)
        if not sound or not all([0 <= token < size for token in self.reserved]):
            raise ValueError("the vocabulary is damaged")
        self.trie, self.breaking = Trie.load(trie, 256, size), Trie.load(breaking, 256, size)
        self.plain = TokenSet.from_bitmask(plain, size)
        self.digest, self.sections, self.size = bytes(digest), list(sections), size
        return 0

    @staticmethod
    def load(sections):
        cdef Vocabulary vocabulary = Vocabulary.__new__(Vocabulary)
        vocabulary.adopt(sections)
        return vocabulary

    def dump(self):
        return list(self.sections)

    def piece(self, Py_ssize_t token):
        if not 0 <= token < self.size:
            raise IndexError(f"the vocabulary has no token {token}")
        return self.text[self.offsets[token]:self.offsets[token + 1]]

    def spell(self, tokens):
        return b"".join([self.piece(token) for token in tokens])

    def tokenize(self, bytes data not None):
        tokens = []
        parts = BROKEN_BYTES.split(data.decode("utf-8", "surrogateescape"))
        for index, part in enumerate(parts):
            wanted = part.encode("utf-8", "surrogateescape")
            found = self.encode(part) if part and index % 2 == 0 and self.encode else []
            # Tokenizers may normalize text or drop bytes, which a constraint cannot allow.
            exact = self.spell(found) == wanted and all([self.piece(token) for token in found])
            if not exact or not self.reserved.isdisjoint(found):
                found = split_by_longest_match(self, wanted)
            tokens += found
        return tokens

    def tokenize_start(self, bytes data not None, Py_ssize_t length):
        if not length:
            return []
        decoder = getincrementaldecoder("utf-8")("surrogateescape")
        decoder.decode(data)
        data = data[:len(data) - len(decoder.getstate()[0])]  # whole characters only
        tokens, kept = self.tokenize(data), len(data)
        while tokens and (kept > length or splits_character(data, kept)):
            kept -= len(self.piece(tokens.pop()))
        return tokens

    cdef int32_t node_of(self, const unsigned char* data, Py_ssize_t length) noexcept nogil:
        cdef int32_t node = 0
        cdef Py_ssize_t i
        for i in range(length):
            node = find_child(self.trie.nodes, node, data[i])
            if node < 0:
                break
        return node

    cdef int32_t longest(self, const unsigned char* data, Py_ssize_t length) noexcept nogil:
        cdef int32_t node = 0, token = -1
        cdef Py_ssize_t i
        for i in range(length):
            node = find_child(self.trie.nodes, node, data[i])
            if node < 0:
                break
            if self.trie.nodes[node].value >= 0:
                token = self.trie.nodes[node].value
        return token

    def longest_token(self, bytes data not None):
        return self.longest(data, len(data))

    def starting_with(self, bytes prefix not None):
        if not prefix:
            return self.trie.values_under(0)
        cdef int32_t parent = self.node_of(prefix, len(prefix) - 1)
        return [
            token
            for node in (self.trie.children(parent) if parent >= 0 else ())
            if self.trie.nodes[<int32_t>node].symbol == prefix[len(prefix) - 1]  # duplicates too
            for token in self.trie.values_under(node)
        ]


cdef list split_by_longest_match(Vocabulary vocabulary, bytes data):
    cdef const unsigned char* text = data
    cdef Py_ssize_t done = 0
    cdef int32_t token
    tokens = []
    while done < len(data):
        token = vocabulary.longest(text + done, len(data) - done)
        if token < 0:
            raise ConstraintError(f"the model has no token for the byte 0x{text[done]:02x}")
        tokens.append(token)
        done += len(vocabulary.piece(token)) or 1
    return tokens
