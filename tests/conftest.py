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
