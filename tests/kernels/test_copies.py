"""Repacked weights in a real model, whose embeddings are also its output head."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.compiled.kernel_tables import matmul_table, variants
from tests.kernels.test_hook import Q8_0, normal
from tests.runtime.test_context import logits
from tokentrie.kernels._copies import Copies
from tokentrie.kernels.dispatch import chosen_instruction_set
from tokentrie.runtime import ggml, model
from tokentrie.runtime.kernel_choice import KernelChoice, op_numbers

NAME = chosen_instruction_set()
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or NAME not in variants("matmul") or not matmul_table(NAME).repack,
    reason="nothing is repacked here",
)


def resident_bytes(path):
    pattern = re.escape(str(path)) + r"\n(?:.*\n)*?Rss: +(\d+)"
    return 1024 * sum(map(int, re.findall(pattern, Path("/proc/self/smaps").read_text())))


def test_copies_give_the_same_logits_and_replace_the_files_pages(load, model_path, tmp_path):
    path = Path(shutil.copy(model_path, tmp_path / "own.gguf")).resolve()
    sdk, size = load(path, threads=2, repack=True), path.stat().st_size
    first, again = logits(sdk), logits(sdk)
    copies = sdk._session.model.copies
    assert 0.95 * size < copies.size < size
    assert resident_bytes(path) < 0.1 * size
    plain = logits(load(path, repack=False))
    assert resident_bytes(path) > 0.9 * size
    assert first.tobytes() == again.tobytes() == plain.tobytes()
    sdk.close()
    assert copies.size == 0


def test_a_model_that_nearly_fills_the_memory_stays_in_its_file(load, model_path, monkeypatch):
    monkeypatch.setattr(model, "available_memory", lambda: int(1.5 * model_path.stat().st_size))
    assert load(model_path, repack=True)._session.model.copies is None


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_no_room_is_reserved_under_a_limit_on_address_space(limit):
    code = f"""import resource
from tokentrie.runtime.model import _room_to_repack
assert _room_to_repack(1, 1) and not _room_to_repack(0, 1)
resource.setrlimit(resource.{limit}, (1 << 40, 1 << 40))
assert not _room_to_repack(1, 1)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_weights_that_no_file_backs_are_left_as_they_are():
    copies = Copies(1 << 20, ggml.address("ggml_backend_buffer_name"))
    hook = KernelChoice(NAME, op_numbers(), matmul=True).hook(1, copies=copies)
    with ggml.Workspace() as space:
        weights = space.tensor(normal(256, 256), Q8_0)
        before, node = space.data(weights), space.matmul(weights, space.tensor(normal(2, 256)))
        space.graph([node])
        hook.offer(node)
        assert np.isfinite(space.run(node)).all()
        assert (hook.ran, copies.size, space.data(weights)) == (("matmul",), 0, before)
