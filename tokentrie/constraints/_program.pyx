"""The form that every skeleton, choice list and simple schema is compiled to."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from tokentrie.constraints._ints cimport extend

from tokentrie.errors import ConstraintError

END = 0

cdef enum:
    MAX_NODES = 1 << 23  # about one for each byte of fixed text


@cython.final
cdef class Program:
    def __cinit__(self):
        (<Instruction*>extend(&self.code, 4))[0] = Instruction(RETURN, 0, 0, 0)

    def __dealloc__(self):
        free(self.code.at)

    def __len__(self):
        return self.code.size // 4

    cdef int32_t checked(self, Py_ssize_t node) except -1:
        if not 0 <= node < self.code.size // 4:
            raise ValueError(f"the program has no node {node}")
        return <int32_t>node

    cdef int32_t emit(self, Operation kind, int32_t first, int32_t last, int32_t then) except -1:
        if self.code.size // 4 >= MAX_NODES:
            raise ConstraintError(f"the constraint is larger than {MAX_NODES >> 20} MiB of text")
        self.checked(then)
        (<Instruction*>extend(&self.code, 4))[0] = Instruction(kind, first, last, then)
        return <int32_t>(self.code.size // 4 - 1)

    def copy(self):
        cdef Program twin = Program()
        twin.code.size = 0
        memcpy(extend(&twin.code, self.code.size), self.code.at, 4 * self.code.size)
        return twin

    def dump(self):
        return (<char*>self.code.at)[:4 * self.code.size]

    @staticmethod
    def load(const unsigned char[::1] data not None):
        if not data.shape[0] or data.shape[0] % sizeof(Instruction):
            raise ValueError("not an array of instructions")
        cdef Program program = Program()
        program.code.size = 0
        memcpy(extend(&program.code, data.shape[0] // 4), &data[0], data.shape[0])
        cdef Instruction step
        cdef Py_ssize_t node
        for node in range(len(program)):
            step = (<Instruction*>program.code.at)[node]
            program.checked(step.then)
            if step.operation == SPLIT or step.operation == CALL:
                program.checked(step.first)
            elif not (RETURN <= step.operation <= PLAIN_LOOP and 0 <= step.first <= step.last):
                raise ValueError("the program is damaged")
        return program

    def text(self, bytes data not None, int32_t then):
        cdef const unsigned char* text = data
        cdef Py_ssize_t i
        for i in reversed(range(len(data))):
            then = self.emit(RANGE, text[i], text[i], then)
        return then

    def byte_range(self, unsigned char first, unsigned char last, int32_t then):
        if first > last:
            raise ValueError("the range is empty")
        return self.emit(RANGE, first, last, then)

    def tokens(self, tokens, int32_t then):
        for token in reversed(tokens):
            if not 0 <= token < 1 << 30:
                raise ConstraintError(f"{token} is not a token id")
            then = self.emit(RANGE, FIRST_TOKEN + token, FIRST_TOKEN + token, then)
        return then

    def token_range(self, int32_t first, int32_t last, int32_t then):
        if not 0 <= first <= last < 1 << 30:
            raise ValueError("the range is empty or holds no token ids")
        return self.emit(RANGE, FIRST_TOKEN + first, FIRST_TOKEN + last, then)

    def either(self, nodes):
        if not nodes:
            raise ConstraintError("the constraint allows no answer")
        cdef int32_t node = self.checked(nodes[0])
        for other in nodes[1:]:
            node = self.emit(SPLIT, self.checked(other), 0, node)
        return node

    def call(self, int32_t rule, int32_t then, int32_t span=-1):
        return self.emit(CALL, self.checked(rule), span, then)

    def placeholder(self):
        return self.emit(JUMP, 0, 0, 0)

    def define(self, Py_ssize_t placeholder, Py_ssize_t node, bint plain_loop=False):
        cdef Instruction* step = <Instruction*>self.code.at + self.checked(placeholder)
        if step.operation != JUMP:
            raise ValueError(f"node {placeholder} is not a placeholder")
        step[0] = Instruction(PLAIN_LOOP if plain_loop else JUMP, 0, 0, self.checked(node))
