"""The flat trie behind both the vocabulary (over bytes) and token trees (over token ids)."""

cimport cython
from libc.stdint cimport int32_t, uintptr_t


@cython.final
cdef class Trie:
    def __init__(self, sequences):
        keys = [key if type(key) is bytes else tuple(key) for key in sequences]
        order = sorted([i for i in range(len(keys)) if keys[i]], key=keys.__getitem__)
        cdef Py_ssize_t most = 1 + sum(map(len, keys))
        if most >= 1 << 27:
            raise ValueError("too many symbols for one trie")
        cdef bytearray storage = bytearray(most * sizeof(Node))
        cdef Node* nodes = <Node*><char*>storage
        cdef bytearray path_storage = bytearray(4 * (max(map(len, keys), default=0) + 1))
        cdef int32_t* path = <int32_t*><char*>path_storage  # the open node at each depth
        cdef int32_t count = 1, depth = 0, shared, length, symbol
        nodes[0] = Node(-1, -1, 0, 0)
        for index in order:
            key = keys[index]
            length, shared = len(key), 0
            # The last symbol always gets a node of its own, which keeps duplicates apart.
            while shared < min(depth, length - 1) and nodes[path[shared + 1]].symbol == key[shared]:
                shared += 1
            while depth > shared:
                nodes[path[depth]].end = count
                depth -= 1
            while depth < length:
                symbol = key[depth]
                if symbol < 0:
                    raise ValueError("symbols cannot be negative")
                depth += 1
                nodes[count] = Node(symbol, -1, 0, depth)
                path[depth] = count
                count += 1
            nodes[count - 1].value = index
        while depth >= 0:
            nodes[path[depth]].end = count
            depth -= 1
        if self.storage is not None:
            raise TypeError("tries are immutable")
        self.adopt(storage[:count * sizeof(Node)])

    cdef int adopt(self, storage) except -1:
        cdef const unsigned char[::1] view = storage
        if not view.shape[0] or view.shape[0] % sizeof(Node) or <uintptr_t>&view[0] % 4:
            raise ValueError("not an array of trie nodes")
        self.storage = memoryview(storage).toreadonly()
        self.nodes = <const Node*>&view[0]
        self.count = <int32_t>(view.shape[0] // sizeof(Node))
        cdef int32_t node, deepest = 0
        for node in range(self.count):
            deepest = max(deepest, self.nodes[node].depth)
        self.max_depth = deepest
        return 0

    @staticmethod
    def load(data, int32_t symbol_limit, int32_t value_limit):
        cdef Trie trie = Trie.__new__(Trie)
        trie.adopt(data)
        cdef const Node* nodes = trie.nodes
        cdef int32_t node
        cdef bint sound = nodes[0].depth == 0 and nodes[0].end == trie.count
        # These bounds are all that a walk relies on to stay inside its arrays.
        for node in range(1, trie.count):
            sound &= (
                (0 <= nodes[node].symbol) & (nodes[node].symbol < symbol_limit)
                & (-1 <= nodes[node].value) & (nodes[node].value < value_limit)
                & (node < nodes[node].end) & (nodes[node].end <= trie.count)
                & (0 < nodes[node].depth and nodes[node].depth - 1 <= nodes[node - 1].depth)
            )
        if not sound or nodes[0].value != -1:
            raise ValueError("the trie is damaged")
        return trie

    def dump(self):
        return self.storage

    def __len__(self):
        return self.count

    def child(self, Py_ssize_t node, int32_t symbol):
        return find_child(self.nodes, checked(self, node), symbol)

    def children(self, Py_ssize_t node):
        cdef int32_t child = checked(self, node) + 1
        found = []
        while child < self.nodes[node].end:
            found.append(child)
            child = self.nodes[child].end
        return found

    def symbol(self, Py_ssize_t node):
        return self.nodes[checked(self, node)].symbol

    def value(self, Py_ssize_t node):
        return self.nodes[checked(self, node)].value

    def values_under(self, Py_ssize_t node):
        cdef int32_t below, first = checked(self, node)
        return [
            self.nodes[below].value
            for below in range(first, self.nodes[first].end)
            if self.nodes[below].value >= 0
        ]


cdef int32_t checked(Trie trie, Py_ssize_t node) except -1:
    if not 0 <= node < trie.count:
        raise IndexError(f"the trie has no node {node}")
    return <int32_t>node
