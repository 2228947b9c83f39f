"""Times the constraint alone, called from Python, beside llguidance, XGrammar and GLRMask.

A warm step computes a mask, applies it, picks a token and advances. It covers every token of the
`extract` answers, on noisy logits. A peer's mask is applied by NumPy or by XGrammar's kernel,
whichever is faster. GLRMask has its own JSON layout; the others are held to that of `json.dumps`.

The first mask is the median time to compile a schema that is new to the process and compute one
mask. The next column adds the masks of a whole answer.

A new process sets up the vocabulary, the constraint and the first mask. XGrammar and GLRMask load
what they saved or build again, whichever is faster; llguidance has no stored form. Starting Python,
imports, llama.cpp's reading of the file and listing the tokens for the peers are not timed.
"""

from __future__ import annotations

import importlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.common import (
    Json,
    add_selection,
    call_in_process,
    load_workload,
    make_parser,
    progress,
    report,
    timed,
)
from benchmarks.matchers import ENGINES, Ours, Source
from benchmarks.scoring import closed_object
from tokentrie._vocabulary import Vocabulary
from tokentrie.cache import DiskCache
from tokentrie.runtime.model import load_weights
from tokentrie.runtime.tokenizer import Tokenizer


def open_source(name: str, path: str, cache: str) -> tuple[Source, Vocabulary]:
    """All that is not timed: imports, llama.cpp's own vocabulary, and the peers' token list."""
    importlib.import_module(name.split("-")[0])
    model = load_weights(Path(path), vocab_only=True)
    vocabulary = Tokenizer(model, b"source", DiskCache(Path(cache))).vocabulary
    pieces = [vocabulary.piece(token) for token in range(vocabulary.size)]
    (folder := Path(cache) / name).mkdir(exist_ok=True)
    return Source(model, pieces, vocabulary.end_tokens[0], folder), vocabulary


def pickers(engine: Any, logits: Any) -> list[Callable[[Any], int]]:
    """Ways from a mask to the best legal token. A peer counts with the faster of two."""
    if isinstance(engine, Ours):
        return [lambda allowed: allowed.argmax(logits)]
    torch, xgrammar = map(importlib.import_module, ("torch", "xgrammar"))
    torch.set_num_threads(1)
    octets = engine.bitmask[0].view(np.uint8)
    # Looking up eight biases for each byte is about three times as fast as `np.where`.
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    biases = np.where(bits, 0, -np.inf).astype(np.float32)
    rows = np.empty((len(octets), 8), np.float32)
    flat = rows.ravel()[: len(logits)]
    tensors = torch.from_numpy(logits[None]), torch.from_numpy(engine.bitmask)

    def with_numpy(_: object) -> int:
        biases.take(octets, axis=0, out=rows, mode="clip")
        return int(np.add(flat, logits, out=flat).argmax())

    def with_xgrammar(_: object) -> int:
        xgrammar.apply_token_bitmask_inplace(*tensors)
        return int(logits.argmax())

    return [with_numpy, with_xgrammar]


def warm_step(engine: Any, answers: Sequence[tuple[Any, list[int]]], size: int) -> Json:
    """Means over every token, forced or not. The logits are noise with the next token on top."""
    noise = np.random.default_rng(0).standard_normal(size, np.float32)
    logits, clock = noise.copy(), time.perf_counter

    def one_round(pick: Callable[[Any], int]) -> Iterator[tuple[float, float]]:
        for compiled, tokens in answers:
            mask, advance = engine.start(compiled)
            for token in tokens:
                logits[:] = noise
                logits[token] = 20
                start = clock()
                allowed = mask()
                masked = clock()
                chosen = pick(allowed)
                picked = clock()
                advance(chosen)
                yield clock() - picked + masked - start, picked - masked
                if chosen != token:
                    raise RuntimeError(f"{type(engine).__name__} refused a valid answer")

    # Each token counts with its median round: one time slice lost would outweigh all the steps.
    rounds = ([list(one_round(pick)) for _ in range(3)] for pick in pickers(engine, logits))
    best = min(
        ((1e6 * np.median(times, axis=0).mean(axis=0)).tolist() for times in rounds), key=sum
    )
    return {"warm step µs": sum(best), "mask + advance": best[0], "apply + pick": best[1]}


def in_one_process(name: str, path: str, cache: str, requests: Sequence[Json]) -> Json:
    source, vocabulary = open_source(name, path, cache)
    set_up, engine = timed(ENGINES[name], source)
    # Work that is put off until the first schema belongs to the set-up.
    other = closed_object({"other": {"type": "string"}})
    set_up += timed(lambda: engine.start(engine.compile(other)).mask())[0]
    compiled: dict[str, Any] = {}
    answers, first_masks, first_answers = [], [], []
    for request in requests:
        schema, key = request["schema"], json.dumps(request["schema"])
        value = {field: request["expected"][field] for field in schema["properties"]}
        tokens = vocabulary.tokenize(json.dumps(value, ensure_ascii=False).encode())
        if key not in compiled:
            start = time.perf_counter()
            compiled[key] = engine.compile(schema)
            mask, advance = engine.start(compiled[key])
            for position, token in enumerate(tokens):
                mask()
                if not position:
                    first_masks.append(time.perf_counter() - start)
                advance(token)
            first_answers.append(time.perf_counter() - start)
        answers.append((compiled[key], tokens))
    row = warm_step(engine, answers, vocabulary.size)
    engine.save(answers[0][0])
    return row | {
        "first mask ms": 1e3 * median(first_masks),
        "first answer's masks ms": 1e3 * median(first_answers),
        "vocabulary ms": set_up,
    }


def in_new_process(name: str, path: str, cache: str, schema: Json, stored: bool) -> float:
    source, _ = open_source(name, path, cache)
    start = time.perf_counter()
    engine = ENGINES[name](source, stored)
    engine.start(engine.load(schema) if stored else engine.compile(schema)).mask()
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = make_parser(__doc__, model=False)
    parser.add_argument("--vocab", type=Path, required=True, help="a GGUF file")
    add_selection(parser, "--engines", list(ENGINES))
    parser.add_argument("--requests", type=int, default=35, help="of the extract workload")
    parser.add_argument("--processes", type=int, default=1, help="new ones, for a median")
    arguments = parser.parse_args()
    requests = load_workload(arguments.workloads, "extract")[: arguments.requests]
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for name in arguments.engines:
            progress(name)
            given = name, str(arguments.vocab.absolute()), cache
            row = call_in_process("constraint_step", "in_one_process", *given, requests)
            # Building again may be faster than loading; the better counts.
            row["new process ms"] = min(
                median(
                    call_in_process(
                        "constraint_step", "in_new_process", *given, requests[0]["schema"], stored
                    )
                    for _ in range(arguments.processes)
                )
                for stored in ((True,) if name in ("tokentrie", "llguidance") else (True, False))
            )
            rows.append({"engine": name, **row})
    if rows[0]["engine"] == "tokentrie" and len(rows) > 1:
        ratios = {
            key: min(row[key] for row in rows[1:]) / rows[0][key] for key in list(rows[0])[1:]
        }
        rows.append({"engine": "fastest peer / tokentrie", **ratios})
    report(rows, arguments.json)


if __name__ == "__main__":
    main()
