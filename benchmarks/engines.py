"""One adapter for each engine, and the loop that times one of them in a process of its own."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Final, TypeAlias

from benchmarks import llama_server
from benchmarks.common import (
    MAX_TOKENS,
    Json,
    call_in_process,
    constraint_of,
    fresh_sdk,
    memory_mib,
    number_prefixes,
    options_of,
    timed,
)
from benchmarks.grammars import grammar_of
from benchmarks.labelled import examples_for
from benchmarks.scoring import has_first_field, schema_of

OnText: TypeAlias = Callable[[str], None] | None
Engine: TypeAlias = Iterator[tuple[Callable[[Json, OnText], Json], int]]
"""Yields a function that answers a request, and the id of the process that holds the model."""


def tokentrie(setup: Json, *, kernels: bool = True, drafts: bool = True) -> Engine:
    from tokentrie import GenerationError, Result, Text

    def answer(request: Json, on_text: OnText) -> Json:
        options: Json = options_of(request) | {"speculate": drafts}
        try:
            if on_text:
                for result in sdk.stream(request["messages"], **options):
                    if isinstance(result, Text):
                        on_text(result.text)
            else:
                result = sdk.generate(request["messages"], **options)
        except GenerationError as error:
            return {"text": error.text}
        assert isinstance(result, Result)
        stats = result.stats
        return {
            "text": result.text,
            "prompt_tokens": stats.prompt_tokens,
            "tokens": stats.forced_tokens + stats.sampled_tokens,
            "passes": stats.passes,
            "kernels": stats.kernels,
        }

    with fresh_sdk(setup["model"], setup["threads"], setup["cache"], kernels=kernels) as sdk:
        yield answer, os.getpid()


def learned(setup: Json) -> Engine:
    """Unlike every other engine it is not prompted. A cold request includes the learning."""

    def answer(request: Json, on_text: OnText) -> Json:
        if request["cold"]:
            examples = examples_for(request, Path(setup["labelled"]))
            tasks[request["prefix"]] = sdk.learn(examples, **constraint_of(request))
        result = sdk.generate(request["messages"], task=tasks[request["prefix"]])
        if on_text:
            on_text(result.text)
        return {"text": result.text, "passes": result.stats.passes, "kernels": result.stats.kernels}

    from tokentrie import SDK

    tasks: dict[int, Any] = {}
    with SDK(setup["model"], threads=setup["threads"]) as sdk:  # its cache has the encoder
        yield answer, os.getpid()


def server(
    setup: Json, flags: str = "", program: str = "llama_server", *, one_slot: bool = False
) -> Engine:
    """With `one_slot`, each prefix has a process of its own, and the first one's memory counts."""

    def answer(request: Json, on_text: OnText) -> Json:
        process, slot = divmod(request["prefix"], slots)
        running, body = servers[process], llama_server.completion(request) | {"id_slot": slot}
        if on_text:
            text = ""
            for reply in running.events("/completion", body):
                text += reply["content"]
                on_text(reply["content"])
        else:
            reply = running.post("/completion", body)
            text = reply["content"]
        return {
            "text": text,
            "prompt_tokens": reply["tokens_evaluated"],
            "tokens": reply["tokens_predicted"],
            "passes": reply["tokens_predicted"] - reply["timings"].get("draft_n_accepted", 0),
        }

    slots = 1 if one_slot else setup["slots"]
    with contextlib.ExitStack() as stack:
        servers = []
        for _ in range(setup["slots"] // slots):
            started = llama_server.start(setup | {"slots": slots}, *flags.split(), program=program)
            servers.append(stack.enter_context(contextlib.closing(started)))
        yield answer, servers[0].process.pid


def _llama(setup: Json) -> Any:
    from llama_cpp import Llama

    return Llama(
        setup["model"],
        n_ctx=setup["context"],
        n_batch=128,  # a saved state holds this many rows of logits
        n_threads=setup["threads"],
        n_threads_batch=setup["threads"],
        flash_attn=False,  # faster on small batches
        verbose=False,
    )


def llama_cpp_python(setup: Json) -> Engine:
    from llama_cpp.llama_grammar import LlamaGrammar

    llama = _llama(setup)
    states: dict[int, Any] = {}
    current = 0

    def answer(request: Json, on_text: OnText) -> Json:
        nonlocal current
        if request["prefix"] != current and not request["cold"]:
            llama.load_state(states[request["prefix"]])
        current = request["prefix"]
        grammar = LlamaGrammar.from_string(request["grammar"], verbose=False)
        complete = functools.partial(llama, request["prompt"], grammar=grammar)
        if on_text:
            text = ""
            for chunk in complete(stream=True, **request["options"]):
                text += chunk["choices"][0]["text"]
                on_text(chunk["choices"][0]["text"])
            return {"text": text}
        reply = complete(**request["options"])
        if request["cold"] and setup["slots"] > 1:  # LlamaRAMCache would save after every request
            states[current] = llama.save_state()
        return {
            "text": reply["choices"][0]["text"],
            "prompt_tokens": reply["usage"]["prompt_tokens"],
            "passes": reply["usage"]["completion_tokens"] + 1,
        }

    yield answer, os.getpid()


def guidance(setup: Json) -> Engine:
    import guidance  # type: ignore[import-not-found]

    warnings.filterwarnings("ignore", "Chat template")  # prompts arrive rendered
    # It remembers only the last prompt, so each prefix gets a context. Without `echo=False` it
    # works out the probabilities of every prompt token.
    models = [
        guidance.models.LlamaCpp(_llama(setup), echo=False, enable_monitoring=False)
        for _ in range(setup["slots"])
    ]

    def answer(request: Json, on_text: OnText) -> Json:
        if "choices" in request:
            rule = guidance.select(request["choices"], name="answer")
        else:
            rule = guidance.json(
                "answer",
                schema=schema_of(request),
                separators=(", ", ": "),
                max_tokens=MAX_TOKENS,
                temperature=0,
            )
        # `model + prompt` would evaluate the prompt with a BOS token that the next step leaves
        # out, so that each step throws away the other's cache.
        model = models[request["prefix"]].copy()
        model._interpreter.state.prompt = request["prompt"]
        return {"text": (model + rule)["answer"]}

    yield answer, os.getpid()


OURS: Final[dict[str, Callable[[Json], Engine]]] = {
    "tokentrie": tokentrie,
    "learned": learned,
    "no-drafts": functools.partial(tokentrie, drafts=False),
    "no-kernels": functools.partial(tokentrie, kernels=False),
    "neither": functools.partial(tokentrie, kernels=False, drafts=False),
}
PEERS: Final[dict[str, Callable[[Json], Engine]]] = {
    "llama-server": server,
    "llama-server-ngram": functools.partial(server, flags=llama_server.DRAFTS),
    "llama-server-no-flash": functools.partial(server, flags="-fa off"),
    "llama-server-ngram-no-flash": functools.partial(
        server, flags=f"{llama_server.DRAFTS} -fa off"
    ),
    "ik": functools.partial(server, program="ik_server"),
    "ik-drafts": functools.partial(
        server, program="ik_server", flags=llama_server.IK_DRAFTS, one_slot=True
    ),
    "llama-cpp-python": llama_cpp_python,
    "guidance": guidance,
}


def add_programs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--llama-server", type=os.path.abspath, help="its executable")
    parser.add_argument("--ik-server", type=os.path.abspath, help="that of ik_llama.cpp")
    parser.add_argument("--labelled", type=os.path.abspath, help="examples for route and extract")
    parser.add_argument("--server-flags", default="", help="more flags, which override ours")


def setup_from(arguments: argparse.Namespace, cache: str) -> Json:
    keys = ("model", "threads", "llama_server", "ik_server", "server_flags", "labelled")
    return {"cache": cache} | {key: vars(arguments)[key] for key in keys}


def can_run(engine: str, arguments: argparse.Namespace) -> bool:
    needs = {"llama-server": "llama_server", "ik": "ik_server", "guidance": "guidance"}
    needs["learned"] = "labelled"
    return all(vars(arguments)[key] for start, key in needs.items() if engine.startswith(start))


def prepare(model: str, requests: Sequence[Json]) -> tuple[list[Json], Json]:
    """Adds the peers' prompts and grammars, untimed. Also gives the room that the peers need."""
    from llama_cpp import Llama
    from llama_cpp.llama_chat_format import Jinja2ChatFormatter

    llama: Any = Llama(model, vocab_only=True, verbose=False)
    end = llama.detokenize([llama.token_eos()], special=True).decode()
    # The engines add the BOS token themselves.
    formatter = Jinja2ChatFormatter(llama.metadata["tokenizer.chat_template"], end, bos_token="")
    prepared, longest = number_prefixes(requests), 0
    for request in prepared:
        request["prompt"] = formatter(messages=request["messages"]).prompt
        request["grammar"] = grammar_of(request)
        request["options"] = {"max_tokens": MAX_TOKENS, "temperature": 0} | request.get(
            "options", {}
        )
        request["prompt_size"] = len(llama.tokenize(request["prompt"].encode(), special=True))
        longest = max(longest, request["prompt_size"] + request["options"]["max_tokens"])
    slots = sum(request["cold"] for request in prepared)
    return prepared, {"slots": slots, "context": (longest // 256 + 1) * 256}


def run(engine: str, setup: Json, requests: Sequence[Json], python: str | None = None) -> Json:
    """The `replies` of a new process to prepared requests, and its `peak_mib`."""
    outcome: Json = call_in_process("engines", "measure", engine, setup, requests, python=python)
    for request, reply in zip(requests, outcome["replies"], strict=True):
        if (size := reply.get("prompt_tokens")) not in (None, request["prompt_size"]):
            raise RuntimeError(f"{engine} saw {size} prompt tokens, not {request['prompt_size']}")
    return outcome


def measure(engine: str, setup: Json, requests: Sequence[Json]) -> Json:
    with contextlib.contextmanager((OURS | PEERS)[engine])(setup) as (answer, pid):
        replies = [_reply(answer, request) for request in requests]
        return {"replies": replies, "peak_mib": memory_mib(pid, "VmHWM")}


def _reply(answer: Callable[[Json, OnText], Json], request: Json) -> Json:
    pieces: list[tuple[float, str]] = []
    on_text = (
        (lambda text: pieces.append((time.perf_counter(), text)))
        if request.get("streamed")
        else None
    )
    start = time.perf_counter()
    milliseconds, reply = timed(answer, request, on_text)
    text = ""
    for moment, piece in pieces:
        reply["first_field_ms"] = milliseconds  # a choice is its own only field
        if has_first_field(text := text + piece):
            reply["first_field_ms"] = 1e3 * (moment - start)
            break
    return reply | {"ms": milliseconds}
