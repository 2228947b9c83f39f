# The operations that only the AVX2 matmul loops use.
from tokentrie.kernels.simd cimport vf, vi


cdef extern from "simd.h" nogil:
    # Unsigned bytes times signed ones, summed two by two into shorts. It saturates.
    vi i_pair_products(vi unsigned_bytes, vi signed_bytes)
    vi i_add_shorts(vi a, vi b)  # wraps around
    vi i_sar_shorts(vi a, int bits)
    vi i_widen(vi a, vi b)  # the sum of each lane's two products of signed shorts
    # The even or odd lanes of two vectors, in the order of pairs 0, 1, 4, 5, 2, 3, 6, 7.
    vf f_evens(vf a, vf b)
    vf f_odds(vf a, vf b)
    vi i_pack_shorts(vi a, vi b)  # two vectors in that order, as shorts in the order of the pairs
    vf f_swap_pairs(vf a)  # within each half
    vf f_swap_halves(vf a)
    vf f_div(vf a, vf b)
    # Left alone, compilers regroup sums and keep what they have loaded, and run out of registers.
    vi pinned(vi a)
    void keep_in_memory(void* address)
