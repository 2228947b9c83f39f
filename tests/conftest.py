import contextlib
import dataclasses
import functools

import pytest

from tokentrie.cache import default_cache_dir

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEST_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
GRANITE = "ibm-granite/granite-4.0-350m"
MULTILINGUAL = "ibm-granite/granite-embedding-107m-multilingual"


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {"granite_path", "multilingual_path"} & {*item.fixturenames}:
            item.add_marker("granite")


def _download(name):
    from tokentrie.models.sources import resolve_model

    return resolve_model(name, cache_dir=default_cache_dir())


@pytest.fixture(scope="session")
def drawn_race():
    """Calls off our kernels' race with stock, in child processes too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENTRIE_RACE", "0")
        yield


@pytest.fixture(scope="session")
def model_path(drawn_race):
    return _download(TEST_MODEL)


@pytest.fixture(scope="session")
def encoder_path(drawn_race):
    return _download(TEST_ENCODER)


@pytest.fixture(scope="session")
def granite_path(drawn_race):
    """A test that uses this is marked `granite`, and runs only with `pytest -m granite`."""
    return _download(GRANITE)


@pytest.fixture(scope="session")
def multilingual_path(drawn_race):
    """Granite's multilingual encoder. A test that uses this is marked `granite` too."""
    return _download(MULTILINGUAL)


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory, drawn_race):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def sdk(model_path, cache_dir):
    from tokentrie import SDK

    with SDK(model_path, cache_dir=cache_dir) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def granite(granite_path, cache_dir):
    from tokentrie import SDK

    with SDK(granite_path, cache_dir=cache_dir) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def tiny_path(tmp_path_factory, drawn_race):
    """Makes a tiny model, once for each set of arguments to `write_tiny_model`."""
    from tests.tiny_models import write_tiny_model

    @functools.cache
    def make(*arguments, **keywords):
        path = tmp_path_factory.mktemp("tiny") / "model.gguf"
        return write_tiny_model(path, *arguments, **keywords)

    return make


@pytest.fixture
def load(cache_dir):
    """Makes SDKs that close with the test. Repacking, which changes no answer, would slow them."""
    from tokentrie import SDK

    with contextlib.ExitStack() as stack:
        yield lambda path, **keywords: stack.enter_context(
            SDK(path, **{"threads": 1, "cache_dir": cache_dir, "repack": False, **keywords})
        )


@pytest.fixture
def tiny(load, tiny_path):
    return load(tiny_path())


@pytest.fixture
def repeatable(monkeypatch):
    """Equal requests, made one at a time, get equal logits.

    Our kernels see to that. Stock ones need the same batches: no reuse and no drafts.
    """
    from tests.kernels.expected import EXACT
    from tests.sdk.support import forget_in
    from tokentrie.session import Session

    answer = Session.answer

    def from_cold(session, prompt, given, settings, *rest, **keywords):
        if not EXACT:
            forget_in(session.engine)
            settings = dataclasses.replace(settings, speculate=False)
        return answer(session, prompt, given, settings, *rest, **keywords)

    monkeypatch.setattr(Session, "answer", from_cold)
