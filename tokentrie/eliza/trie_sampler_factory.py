"""Makes trie samplers for any copy of libllama. token_trie_sampler.c calls this.

It does not import llama_cpp, which would load a second copy and take over the host's log.
"""

import json
from collections.abc import Sequence
from typing import Final

from tokentrie._trie import Trie
from tokentrie.cache import MemoryCache, content_key
from tokentrie.constraints.payload import expect, optional
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload, index_leaves
from tokentrie.eliza import _sampler
from tokentrie.errors import ConstraintError, InputError

GREEDY: Final = 0
SAMPLED: Final = 1

_tries: MemoryCache[Trie] = MemoryCache()


def create_sampler(
    functions: Sequence[int], vocab: int, payload: object, mode: int, path: str | None = None
) -> int:
    """The address of a new sampler. `functions` is as `_sampler.create` takes it."""
    if type(vocab) is not int or not 0 < vocab < 2**64:
        raise InputError("vocab must be the pointer that llama_model_get_vocab returns")
    if type(mode) is not int or mode not in (GREEDY, SAMPLED):
        raise InputError(f"mode must be {GREEDY} (greedy) or {SAMPLED} (sampled)")
    if isinstance(payload, str):
        payload = expect(payload, str, "the token tree").encode()
    elif not isinstance(payload, bytes):
        payload = json.dumps(TokenTreePayload.load(payload).to_json()).encode()
    size = _sampler.count_tokens(functions, vocab)

    def build() -> Trie:
        trees = TokenTreePayload.load(payload)
        candidates = (trees if path is None else trees.select(path)).in_use()
        if not candidates:
            where = "" if path is None else f" at {path!r:.80}"
            raise ConstraintError(f"the token tree has no leaves{where}")
        candidates[0].check_range(size)
        return index_leaves(candidates[0].leaves)[0]

    key = content_key(payload, repr(optional(path, str, "path")), str(size))
    return _sampler.create(functions, vocab, _tries.get_or_build(key, build), mode == GREEDY)
