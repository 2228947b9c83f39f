from tests.runtime.conftest import tokenizer as tokenizer
