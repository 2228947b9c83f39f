/* usage: sampler_host MODEL PROMPT PAYLOAD. Prints the first token that the chain samples. */
#include <stdio.h>
#include <string.h>

#include "llama.h"
#include "token_trie_sampler.h"

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    const struct llama_vocab *vocab = llama_model_get_vocab(model);

    if (llama_sampler_init_token_trie(vocab, "{", 0) ||
        llama_sampler_init_token_trie(vocab, "{\"descriptors\":[]}", 0) ||
        llama_sampler_init_token_trie(vocab, NULL, 0) ||
        llama_sampler_init_token_trie(NULL, argv[3], 0) ||
        llama_sampler_init_token_trie(vocab, argv[3], 2)) {
        return 3;
    }
    struct llama_sampler *trie = llama_sampler_init_token_trie(vocab, argv[3], 0);
    if (!trie) return 4;
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, trie);
    llama_sampler_chain_add(chain, llama_sampler_init_dist(1));
    struct llama_sampler *copy = llama_sampler_clone(chain);
    llama_sampler_free(chain);

    struct llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 1;
    struct llama_context *context = llama_init_from_model(model, params);
    llama_token prompt[64];
    int count = llama_tokenize(vocab, argv[2], (int)strlen(argv[2]), prompt, 64, false, false);
    if (llama_decode(context, llama_batch_get_one(prompt, count))) return 5;
    printf("%d\n", llama_sampler_sample(copy, context, -1));

    llama_sampler_free(copy);
    llama_free(context);
    llama_model_free(model);
    return 0;
}
