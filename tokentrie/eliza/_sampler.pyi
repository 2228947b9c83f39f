from collections.abc import Sequence

from tokentrie._trie import Trie

# `functions` holds the addresses of llama_sampler_init, llama_vocab_n_tokens, llama_vocab_get_text
# and llama_vocab_is_eog. `vocab` is the address of a llama_vocab from the same library.

def count_tokens(functions: Sequence[int], vocab: int) -> int: ...
def create(functions: Sequence[int], vocab: int, trie: Trie, greedy: bool) -> int:
    """The address of a new `llama_sampler`. No two sequences in `trie` may be equal."""
