import contextlib
import functools

from tokentrie.cache import DiskCache
from tokentrie.runtime.library import llama
from tokentrie.runtime.model import load_weights
from tokentrie.runtime.tokenizer import Tokenizer


def stock_tokens(model, text):
    data, vocabulary = text.encode(), llama.llama_model_get_vocab(model)
    room = (llama.llama_token * (3 * len(data) + 8))()
    return room[: llama.llama_tokenize(vocabulary, data, len(data), room, len(room), False, True)]


@contextlib.contextmanager
def open_tokenizer(path, cache_dir):
    """A file's tokenizer, with llama.cpp's own reading of special tokens as `stock`."""
    model = load_weights(path, vocab_only=True)

    try:
        tokenizer = Tokenizer(model, str(path).encode(), DiskCache(cache_dir))
        tokenizer.stock = functools.partial(stock_tokens, model)
        yield tokenizer
    finally:
        llama.llama_model_free(model)
