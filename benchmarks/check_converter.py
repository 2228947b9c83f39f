"""Compares tokentrie's converter with llama.cpp's convert_hf_to_gguf.py and with `tokenizers`.

    python benchmarks/check_converter.py LLAMA_CPP_SOURCE --python PYTHON_WITH_TORCH

Exits with status 1 if tensors or token ids differ between the two converters' files.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import numpy as np

from tokentrie.models.sources import resolve_model
from tokentrie.runtime.library import llama

TOKENIZE = """
import json, sys, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
print(json.dumps([tokenizer.encode(text).ids for text in json.load(sys.stdin)]))
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a llama.cpp source tree")
    parser.add_argument("--python", default=sys.executable, help="one with torch and transformers")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--quantization", default="Q8_0", choices=["Q8_0", "F16"])
    args = parser.parse_args()

    folder = Path(args.model)
    if not folder.is_dir():
        wanted = ["*.json", "*.jinja", "*.safetensors", "*.txt"]
        folder = Path(huggingface_hub.snapshot_download(args.model, allow_patterns=wanted))
    with tempfile.TemporaryDirectory() as scratch:
        ours = resolve_model(folder, cache_dir=Path(scratch), quantization=args.quantization)
        theirs = Path(scratch, "theirs.gguf")
        command = [args.python, args.source / "convert_hf_to_gguf.py", folder, "--outfile", theirs]
        subprocess.run([*command, "--outtype", args.quantization.lower()], check=True)

        readers = gguf.GGUFReader(ours), gguf.GGUFReader(theirs)
        same = report("tensors equal to llama.cpp's", *map(tensors, readers))
        report("metadata equal to llama.cpp's", *map(metadata, readers))
        texts = sample_texts(args.source)
        ids = tokenize(ours, texts)
        same &= report("texts tokenized as with llama.cpp's file", ids, tokenize(theirs, texts))

    command = [args.python, "-c", TOKENIZE, folder / "tokenizer.json"]
    original = json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))
    report("texts tokenized as by `tokenizers`", ids, dict(zip(texts, original, strict=True)))
    return 0 if same else 1


def tensors(reader: gguf.GGUFReader) -> dict[str, Any]:
    return {
        t.name: (t.tensor_type, list(t.shape), np.asarray(t.data).tobytes()) for t in reader.tensors
    }


def metadata(reader: gguf.GGUFReader) -> dict[str, Any]:
    """The keys that bear on the model's behaviour."""
    keys = [key for key in reader.fields if key.startswith(("llama.", "tokenizer."))]
    return {key: reader.fields[key].contents() for key in keys}


def sample_texts(source: Path) -> list[str]:
    """llama.cpp's tokenizer test cases, and the paragraphs of its documentation."""
    cases = (source / "models/ggml-vocab-gpt-2.gguf.inp").read_text(encoding="utf-8")
    texts = cases.split("\n__ggml_vocab_test__\n")
    for page in sorted(source.glob("docs/*.md")):
        texts += page.read_text(encoding="utf-8").split("\n\n")
    return list(dict.fromkeys(texts))


def tokenize(path: Path, texts: list[str]) -> dict[str, list[int]]:
    with closing(llama.Llama(str(path), vocab_only=True, verbose=False)) as model:
        return {text: model.tokenize(text.encode(), special=True) for text in texts}


def report(title: str, ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    keys = ours.keys() | theirs.keys()
    differing = sorted(key for key in keys if ours.get(key) != theirs.get(key))
    print(f"{title}: {len(keys) - len(differing)} of {len(keys)}")
    for key in differing[:10]:
        print(f"  {key!r:.60}: {ours.get(key)!r:.60} against {theirs.get(key)!r:.60}")
    return not differing


if __name__ == "__main__":
    sys.exit(main())
