import pytest

from tests.runtime.tokenizers import open_tokenizer
from tests.tiny_models import write_tiny_model


@pytest.fixture(scope="session", params=["bpe", "spm", "real"])
def tokenizer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    if request.param == "real":
        path = request.getfixturevalue("model_path")
    else:
        path = write_tiny_model(folder / "tiny.gguf", tokenizer=request.param)
    with open_tokenizer(path, folder) as opened:
        yield opened
