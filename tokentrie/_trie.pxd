from libc.stdint cimport int32_t


cdef struct Node:
    int32_t symbol  # on the edge into this node; -1 at the root
    int32_t value   # index of the sequence that ends here, or -1
    int32_t end     # first node after this subtree, so a walk can skip it
    int32_t depth


cdef class Trie:
    cdef const Node* nodes  # pre-order, siblings by ascending symbol
    cdef int32_t count
    cdef int32_t max_depth
    cdef object storage

    cdef int adopt(self, storage) except -1


cdef inline int32_t find_child(const Node* nodes, int32_t node, int32_t symbol) noexcept nogil:
    """Of duplicates the last, which is the one with children."""
    cdef int32_t child = node + 1, found = -1
    while child < nodes[node].end and nodes[child].symbol <= symbol:
        if nodes[child].symbol == symbol:
            found = child
        child = nodes[child].end
    return found
