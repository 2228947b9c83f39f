/* A llama.cpp sampler that keeps generation inside a token tree.
 *
 * Compile token_trie_sampler.c into your program, and link libllama and the libpython of an
 * environment where tokentrie is installed.
 */
#ifndef TOKENTRIE_TOKEN_TRIE_SAMPLER_H
#define TOKENTRIE_TOKEN_TRIE_SAMPLER_H

#ifdef __cplusplus
extern "C" {
#endif

struct llama_sampler;
struct llama_vocab;

/* Follows the first descriptor with leaves in a JSON TokenTreePayload.
 *
 * Mode 0 leaves only the best legal token; mode 1 leaves every legal token for later samplers.
 * Add the result first to a chain that ends in a selecting sampler. The chain then owns it.
 *
 * Returns NULL, with the reason on stderr, for malformed JSON, no leaves, a token outside the
 * vocabulary, an unknown mode or a failed allocation.
 */
struct llama_sampler *llama_sampler_init_token_trie(const struct llama_vocab *vocab,
                                                    const char *trie_descriptor_json, int mode);

#ifdef __cplusplus
}
#endif

#endif
