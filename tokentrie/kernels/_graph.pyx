"""The hook that swaps ggml graph nodes for our kernels just before they run.

llama.cpp shows every node to `cb_eval`. A node that is fully understood becomes a custom op, which
ggml then runs on its own threads. Every other node is left as it is.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset, strcmp

from tokentrie._mask cimport TokenSet
from tokentrie.kernels._copies cimport (
    Copies, Copy, Store, add_copy, fill_share, find_copy, finish_copy,
)
from tokentrie.kernels.atomics cimport Atomic, atomic_fetch_add, atomic_load, sched_yield
from tokentrie.kernels.norm cimport SUMS, normalize
from tokentrie.kernels.tasks cimport (
    IQ4_NL, IQ4_XS, Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0, REPACKED_Q8_0, ROW_GROUP, Attention,
    AttentionKernel, Leftover, Matmul, MatmulKernel,
)
from tokentrie.kernels.tensors cimport (
    COMPUTE, F16, F32, I32, PRECISION_F32, PRECISION_Q8, Tensor, evenly_spaced, owner, rows_of,
    unused_from,
)


cdef extern from "<stdbool.h>":
    ctypedef bint c_bool "bool"


cdef struct Buffer:
    char* allocation
    char* data  # aligned to a cache line
    size_t part_size


cdef struct Shared:
    int op_multiply, op_norm, op_matmul, op_lookup, op_attention, op_custom
    c_bool (*is_host)(void* buffer) noexcept nogil
    const MatmulKernel* matmul
    const AttentionKernel* attention
    int threads
    Buffer scratch         # a part for each thread
    Buffer quantized
    Leftover* leftovers    # one for each thread
    Store* store           # of repacked weights, or NULL
    Tensor* last_matmul    # among the nodes shown since anything ran
    Tensor* last_norm      # if it is the node shown last, and has not run
    Tensor* last_inputs    # what `quantized` will hold when the next node runs
    Py_ssize_t vocabulary_size
    int32_t* wanted        # row groups of the output head
    Py_ssize_t wanted_count  # or -1 for all
    bint ran_matmul, ran_attention, left_matmul, left_attention
    char[64] apart         # so that waiting does not slow down reading the fields above
    Atomic arrived, meetings  # at the barrier in `meet`


ctypedef void (*CustomOp)(Tensor* node, int thread, int threads, void* data) noexcept nogil


cdef struct Params:  # takes the place of op_params; ggml reads the first three fields
    CustomOp run
    int tasks
    Shared* shared
    float scale  # or a norm's epsilon
    bint same_inputs
    bint is_head
    const char* upcoming
    Py_ssize_t upcoming_bytes
    Copy* copy  # of the weights, or NULL


cdef inline Params params_of(const Tensor* node) noexcept nogil:
    cdef Params params
    memcpy(&params, node.op_params, sizeof(Params))
    return params


cdef bint readable(const Shared* shared, const Tensor* tensor, int kind) noexcept nogil:
    """In main memory and not repacked."""
    return (
        tensor != NULL and tensor.type == kind and tensor.data != NULL and tensor.extra == NULL
        and (tensor.buffer == NULL or shared.is_host(tensor.buffer))
    )


cdef bint has_plain_rows(const Shared* shared, const Tensor* tensor) noexcept nogil:
    return readable(shared, tensor, F32) and tensor.nb[0] == 4 and evenly_spaced(tensor)


cdef bint reserve(Buffer* buffer, size_t part_size, int parts) noexcept nogil:
    if part_size <= buffer.part_size:
        return True
    part_size = (part_size + part_size // 4 + 4095) // 4096 * 4096
    cdef char* allocation = <char*>malloc(part_size * parts + 64)
    if not allocation:
        return False
    free(buffer.allocation)
    buffer[0] = Buffer(allocation, allocation + (64 - <uintptr_t>allocation % 64), part_size)
    return True


cdef inline char* scratch_of(const Shared* shared, int thread) noexcept nogil:
    return shared.scratch.data + thread * shared.scratch.part_size


cdef void meet(Shared* shared, int threads) noexcept nogil:
    """A barrier: ggml does not offer its own to custom ops."""
    cdef int64_t meeting = atomic_load(&shared.meetings), spins = 0
    if atomic_fetch_add(&shared.arrived, 1) == threads - 1:
        atomic_fetch_add(&shared.arrived, -threads)
        atomic_fetch_add(&shared.meetings, 1)
    while atomic_load(&shared.meetings) == meeting:
        spins += 1
        if spins > 100000:  # another thread must be waiting for a core, perhaps this one
            sched_yield()


cdef void swap(Tensor* node, Params params) noexcept nogil:
    node.op = params.shared.op_custom
    memcpy(node.op_params, &params, sizeof(Params))


cdef Matmul matmul_task(const Tensor* node) noexcept nogil:
    cdef const Tensor* weights = node.src[0]
    cdef const Tensor* inputs = node.src[1]
    return Matmul(
        weight_type=weights.type, weights=weights.data, inputs=inputs.data,
        outputs=<float*>node.data, rows=weights.ne[1], width=weights.ne[0], tokens=rows_of(inputs),
        row_bytes=weights.nb[1], input_stride=inputs.nb[1], quantized=NULL, wanted=NULL,
        wanted_count=0, upcoming=NULL, upcoming_bytes=0, leftovers=NULL,
    )


cdef void run_matmul(Tensor* node, int thread, int threads, void* data) noexcept nogil:
    cdef Params params = params_of(node)
    cdef Shared* shared = params.shared
    cdef Matmul task = matmul_task(node)
    task.quantized, task.leftovers = shared.quantized.data, shared.leftovers
    task.upcoming, task.upcoming_bytes = params.upcoming, params.upcoming_bytes
    if params.is_head and shared.wanted_count >= 0:
        task.wanted, task.wanted_count = shared.wanted, shared.wanted_count
    if thread == 0 and shared.last_matmul:
        shared.last_matmul = shared.last_inputs = NULL  # the next graph may reuse their addresses
    if thread == 0 and not shared.ran_matmul:
        shared.ran_matmul = True
    threads = min(threads, shared.threads)
    if thread >= threads:
        return
    if params.copy:
        if not params.copy.filled:
            fill_share(params.copy, shared.matmul, &task, thread, threads)
            meet(shared, threads)
            if thread == 0:
                finish_copy(params.copy, &task)
        task.weight_type, task.weights = REPACKED_Q8_0, params.copy.data
    if not params.same_inputs:
        shared.matmul.quantize(&task, thread, threads)
        meet(shared, threads)
    shared.matmul.run(&task, thread, threads, scratch_of(shared, thread))


cdef void offer_matmul(Shared* shared, Tensor* node) noexcept nogil:
    cdef Tensor* weights = node.src[0]
    cdef Tensor* inputs = node.src[1]
    if not (
        weights.type in (Q4_0, Q5_0, Q8_0, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS)
        # Our sums are as precise as can be asked for, but the inputs become bytes.
        and (node.op_params[3] == 0 or node.op_params[3] >= PRECISION_Q8)
        and node.op_params[1] == 0 and node.op_params[2] == 0 and unused_from(node, 4, 2)
        and readable(shared, weights, weights.type) and weights.ne[1] >= ROW_GROUP
        and weights.ne[2] * weights.ne[3] == 1 and has_plain_rows(shared, inputs)
        and has_plain_rows(shared, node) and node.nb[1] == 4 * <size_t>node.ne[0]
    ):
        return
    cdef Matmul task = matmul_task(node)
    if not (
        reserve(&shared.scratch, shared.matmul.scratch_bytes(&task), shared.threads)
        and reserve(&shared.quantized, shared.matmul.quantized_bytes(&task), 1)
    ):
        shared.last_inputs = NULL  # a later pass over this graph may yet take the node
        return
    cdef Copy* copy = add_copy(shared.store, weights) if shared.matmul.repack else NULL
    cdef Params previous
    if shared.last_matmul and not copy:
        previous = params_of(shared.last_matmul)
        previous.upcoming, previous.upcoming_bytes = weights.data, task.rows * task.row_bytes
        swap(shared.last_matmul, previous)
    cdef bint is_head = task.rows == shared.vocabulary_size and (
        strcmp(weights.name, b"output.weight") == 0
        or strcmp(weights.name, b"token_embd.weight") == 0
    )
    # A loop may round its inputs differently for each type of weights.
    cdef bint same = inputs == shared.last_inputs and shared.last_matmul.src[0].type == weights.type
    swap(node, Params(run_matmul, -1, shared, 0, same, is_head, NULL, 0, copy))
    shared.last_matmul, shared.last_inputs = node, inputs


cdef void run_lookup(Tensor* node, int thread, int threads, void* data) noexcept nogil:
    cdef Params params = params_of(node)
    cdef Matmul task = matmul_task(node)
    cdef const int32_t* tokens = <const int32_t*>node.src[1].data
    cdef Py_ssize_t i
    task.weights = params.copy.data
    for i in range(node.ne[1] * thread // threads, node.ne[1] * (thread + 1) // threads):
        params.shared.matmul.read_row(&task, tokens[i], <float*>(node.data + i * node.nb[1]))


cdef void offer_lookup(Shared* shared, Tensor* node) noexcept nogil:
    """Embeddings that are also the output head are read from its copy, to leave the file alone."""
    cdef Copy* copy = NULL if node.src[0].view_src else find_copy(shared.store, node.src[0])
    if (
        copy and copy.filled and readable(shared, node, F32) and rows_of(node) == node.ne[1]
        and readable(shared, node.src[1], I32) and node.src[1].nb[0] == 4
    ):
        swap(node, Params(run_lookup, -1, shared, 0, False, False, NULL, 0, copy))


cdef void run_norm(Tensor* node, int thread, int threads, void* data) noexcept nogil:
    """Threads split the rows as the ops before and after do, so each finds its own in its cache."""
    cdef Params params = params_of(node)
    cdef const Tensor* source = node.src[0]
    cdef const float* gains = <const float*>node.src[1].data if node.src[1] else NULL
    cdef Py_ssize_t rows = rows_of(node), share = (rows + threads - 1) // threads, row
    if thread == 0 and params.shared.last_norm:
        params.shared.last_norm = NULL
    for row in range(share * thread, min(share * (thread + 1), rows)):
        normalize(
            <const float*>(source.data + row * source.nb[1]), gains,
            <float*>(node.data + row * node.nb[1]), node.ne[0], params.scale,
        )


cdef void offer_norm(Shared* shared, Tensor* node) noexcept nogil:
    cdef float epsilon
    memcpy(&epsilon, node.op_params, 4)
    if (
        unused_from(node, 1, 1) and node.ne[0] % SUMS == 0
        and has_plain_rows(shared, node) and has_plain_rows(shared, node.src[0])
    ):
        swap(node, Params(run_norm, -1, shared, epsilon, False, False, NULL, 0, NULL))
        shared.last_norm = node


cdef void offer_gains(Shared* shared, Tensor* node, Tensor* norm) noexcept nogil:
    """A product that overwrites the norm just before it is left to that norm."""
    cdef Tensor* gains = node.src[1]
    if (
        node.src[0] == norm and node.data == norm.data and node.nb[1] == norm.nb[1]
        and unused_from(node, 0, 2) and has_plain_rows(shared, node) and gains != norm
        and has_plain_rows(shared, gains) and gains.ne[0] == node.ne[0] and rows_of(gains) == 1
    ):
        norm.src[1] = gains
        node.flags &= ~COMPUTE


cdef Attention attention_task(const Tensor* node, Py_ssize_t part, float scale) noexcept nogil:
    """llama.cpp may cut a batch into equal parts, each with a mask and cells of its own."""
    cdef const Tensor* queries = node.src[0]
    cdef const Tensor* keys = node.src[1]
    cdef const Tensor* values = node.src[2]
    cdef const Tensor* mask = node.src[3]
    cdef const int32_t* cells = NULL
    if node.src[5]:
        cells = <const int32_t*>(node.src[5].data + part * node.src[5].nb[1])
    return Attention(
        queries=queries.data + part * queries.nb[3], keys=keys.data, values=values.data,
        mask=mask.data + part * mask.nb[3], cells=cells,
        outputs=<float*>(node.data + part * node.nb[3]), tokens=queries.ne[1], heads=queries.ne[2],
        kv_heads=keys.ne[2], size=queries.ne[0], columns=mask.ne[0],
        query_token_stride=queries.nb[1], query_head_stride=queries.nb[2], mask_stride=mask.nb[1],
        key_cell_stride=keys.nb[1], key_head_stride=keys.nb[2], value_cell_stride=values.nb[1],
        value_head_stride=values.nb[2], scale=scale,
    )


cdef void run_attention(Tensor* node, int thread, int threads, void* data) noexcept nogil:
    cdef Params params = params_of(node)
    cdef Shared* shared = params.shared
    cdef Attention task
    cdef Py_ssize_t part
    if thread == 0 and not shared.ran_attention:
        shared.ran_attention = True
    threads = min(threads, shared.threads)
    for part in range(node.ne[3] if thread < threads else 0):
        task = attention_task(node, part, params.scale)
        shared.attention.run(&task, thread, threads, scratch_of(shared, thread))


cdef void offer_attention(Shared* shared, Tensor* node) noexcept nogil:
    cdef Tensor* queries = node.src[0]
    cdef Tensor* keys = node.src[1]
    cdef Tensor* values = node.src[2]
    cdef Tensor* mask = node.src[3]
    cdef Tensor* cells = node.src[5]
    if not (
        # No ALiBi, soft cap or sinks, and no options from later versions.
        node.op_params[1] == 0 and node.op_params[2] == 0 and node.src[4] == NULL
        and node.op_params[3] in (0, PRECISION_F32) and unused_from(node, 4, 6)
        and readable(shared, queries, F32) and queries.nb[0] == 4
        and queries.ne[0] in (64, 96, 128, 256)
        and readable(shared, keys, F16) and keys.nb[0] == 2 and keys.ne[3] == 1
        and readable(shared, values, F16) and values.nb[0] == 2 and values.ne[3] == 1
        and values.ne[0] == queries.ne[0] and values.ne[2] == keys.ne[2]
        and queries.ne[2] % keys.ne[2] == 0
        # A computed mask could hold biases; one that llama.cpp fills in holds only 0 and -inf.
        and readable(shared, mask, F16) and mask.src[0] == NULL and mask.nb[0] == 2
        and mask.ne[1] >= queries.ne[1] and mask.ne[2] == 1 and mask.ne[3] == queries.ne[3]
        and (
            readable(shared, cells, I32) and cells.nb[0] == 4 and cells.ne[0] == mask.ne[0]
            and cells.ne[1] == queries.ne[3]
            if cells else mask.ne[0] == keys.ne[1]
        )
        and readable(shared, node, F32) and node.nb[2] == 4 * <size_t>(node.ne[0] * node.ne[1])
    ):
        return
    cdef float scale
    memcpy(&scale, node.op_params, 4)
    cdef Attention task = attention_task(node, 0, scale)
    if reserve(&shared.scratch, shared.attention.scratch_bytes(&task), shared.threads):
        swap(node, Params(run_attention, -1, shared, scale, False, False, NULL, 0, NULL))


cdef c_bool on_node(Tensor* node, c_bool ask, void* data) noexcept nogil:
    cdef Shared* shared = <Shared*>data
    cdef Tensor* norm = shared.last_norm
    shared.last_norm = NULL
    if not ask:
        return True
    if not (node.flags & COMPUTE and node.ne[0] and node.ne[1] and node.ne[2] and node.ne[3]):
        return False  # ggml skips it, so it would quantize nothing for the next matmul
    if shared.last_inputs and (
        owner(node) == owner(shared.last_inputs)  # it may write to them in place
        or node.op == shared.op_custom  # taken in an earlier pass, it may fill `quantized`
    ):
        shared.last_inputs = NULL
    if node.op == shared.op_matmul and shared.matmul:
        offer_matmul(shared, node)
    elif node.op == shared.op_attention and shared.attention:
        offer_attention(shared, node)
    elif node.op == shared.op_lookup:
        offer_lookup(shared, node)
    elif node.op == shared.op_norm and shared.matmul:
        offer_norm(shared, node)
    elif node.op == shared.op_multiply and norm:
        offer_gains(shared, node, norm)
    shared.left_matmul |= node.op in (shared.op_matmul, shared.op_matmul + 1)  # or MUL_MAT_ID
    shared.left_attention |= node.op == shared.op_attention
    return False  # we never need to see a node's result, so the graph runs in one piece


CALLBACK = <uintptr_t>on_node
WEIGHT_TYPES = (Q4_0, Q5_0, Q8_0, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS)
LAYOUT = {}
cdef Tensor example
LAYOUT.update(
    size=sizeof(Tensor),
    op=<char*>&example.op - <char*>&example,
    op_params=<char*>example.op_params - <char*>&example,
    flags=<char*>&example.flags - <char*>&example,
    view_src=<char*>&example.view_src - <char*>&example,
    src=<char*>example.src - <char*>&example,
    data=<char*>&example.data - <char*>&example,
    name=<char*>example.name - <char*>&example,
    ne=<char*>example.ne - <char*>&example,
    nb=<char*>example.nb - <char*>&example,
)


@cython.final
cdef class Hook:
    cdef Shared shared
    cdef Copies copies

    def __cinit__(
        self, ops, uintptr_t is_host, uintptr_t matmul, uintptr_t attention, int threads,
        Py_ssize_t vocabulary_size=0, Copies copies=None,
    ):
        self.shared.op_multiply, self.shared.op_norm, self.shared.op_matmul = ops[:3]
        self.shared.op_lookup, self.shared.op_attention, self.shared.op_custom = ops[3:]
        self.copies = copies
        self.shared.store = NULL if copies is None else &copies.store
        self.shared.is_host = <c_bool (*)(void*) noexcept nogil>is_host
        self.shared.matmul = <const MatmulKernel*>matmul
        self.shared.attention = <const AttentionKernel*>attention
        self.shared.threads, self.shared.vocabulary_size = max(threads, 1), vocabulary_size
        self.shared.wanted_count = -1
        self.shared.wanted = <int32_t*>calloc(vocabulary_size // ROW_GROUP + 1, 4)
        self.shared.leftovers = <Leftover*>calloc(self.shared.threads, sizeof(Leftover))
        if not (self.shared.wanted and self.shared.leftovers):
            raise MemoryError

    def __dealloc__(self):
        free(self.shared.scratch.allocation)
        free(self.shared.quantized.allocation)
        free(self.shared.wanted)
        free(self.shared.leftovers)

    @property
    def address(self):
        return <uintptr_t>&self.shared

    @property
    def ran(self):
        return ("matmul",) * self.shared.ran_matmul + ("attention",) * self.shared.ran_attention

    @property
    def left(self):
        return ("matmul",) * self.shared.left_matmul + ("attention",) * self.shared.left_attention

    def offer(self, uintptr_t node):
        on_node(<Tensor*>node, True, &self.shared)

    def begin_pass(self, wanted):
        cdef int32_t* groups = self.shared.wanted
        cdef Py_ssize_t size = self.shared.vocabulary_size, i, count = 0
        cdef TokenSet tokens
        self.shared.last_matmul = self.shared.last_inputs = self.shared.last_norm = NULL
        self.shared.wanted_count = -1
        memset(groups, 0, 4 * (size // ROW_GROUP + 1))
        for tokens in wanted:
            if tokens.bits or tokens.size != size:
                return
            for i in range(tokens.count):
                groups[tokens.ids[i] // ROW_GROUP] = 1
        for i in range(size // ROW_GROUP + 1):
            if groups[i]:
                groups[count] = <int32_t>i
                count += 1
        self.shared.wanted_count = count
