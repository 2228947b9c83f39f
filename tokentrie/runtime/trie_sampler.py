"""The documented address of elizaOS's trie sampler."""

from tokentrie.eliza.trie_sampler import (
    C_SOURCE_DIRECTORY,
    TokenTrieLogitsProcessor,
    llama_sampler_init_token_trie,
)

__all__ = ["C_SOURCE_DIRECTORY", "TokenTrieLogitsProcessor", "llama_sampler_init_token_trie"]
