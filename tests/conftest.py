import contextlib
import functools

import pytest

from tokentrie.cache import default_cache_dir

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def model_path():
    from tokentrie.runtime.sources import resolve_model

    return resolve_model(TEST_MODEL, cache_dir=default_cache_dir())


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def sdk(model_path, cache_dir):
    from tokentrie import SDK

    with SDK(model_path, cache_dir=cache_dir) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def tiny_path(tmp_path_factory):
    """Makes a tiny model, once for each set of arguments to `write_tiny_model`."""
    from tests.tiny_models import write_tiny_model

    @functools.cache
    def make(*arguments, **keywords):
        path = tmp_path_factory.mktemp("tiny") / "model.gguf"
        return write_tiny_model(path, *arguments, **keywords)

    return make


@pytest.fixture
def load(cache_dir):
    """Makes SDKs that close with the test."""
    from tokentrie import SDK

    with contextlib.ExitStack() as stack:
        yield lambda path, **keywords: stack.enter_context(
            SDK(path, **{"threads": 1, "cache_dir": cache_dir, **keywords})
        )


@pytest.fixture
def tiny(load, tiny_path):
    return load(tiny_path())
