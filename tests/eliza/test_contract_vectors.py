import json
from pathlib import Path

import pytest

from tokentrie import eliza

VECTORS = json.loads(Path(__file__).with_name("contract_vectors.json").read_text("utf-8"))


def as_json(value):
    return value.to_json() if hasattr(value, "to_json") else value


def prefill_plan(skeleton, tokenize=None):
    return eliza.compile_prefill_plan(skeleton, tokenize and (lambda text: list(text.encode())))


def split(skeleton):
    prefix, rest = eliza.split_skeleton_at_first_free(skeleton)
    return {"prefixLiteral": prefix, "rest": list(map(as_json, rest))}


def guided_decode(params):
    guided = eliza.resolve_guided_decode_for_params(params)
    schema = params.get("elizaSchema", {})
    explicit = {"params.grammar": params.get("grammar"), "schema.grammar": schema.get("grammar")}
    skeletons = {
        "schema.skeleton": schema.get("skeleton"),
        "params.responseSkeleton": params.get("responseSkeleton"),
    }
    # Cutting a prefix changes only the root, so the other rules show where a grammar came from.
    rules = guided.grammar.source.splitlines()[1:]
    (origin,) = [name for name, source in explicit.items() if source == guided.grammar.source] + [
        name
        for name, skeleton in skeletons.items()
        if skeleton and eliza.compile_skeleton_to_gbnf(skeleton).source.splitlines()[1:] == rules
    ]
    return {
        "grammar": {
            "origin": origin,
            "lazy": guided.grammar.lazy,
            "triggers": list(guided.grammar.triggers),
            "prefixRemoved": guided.prefix_removed,
        },
        "prefillPlan": as_json(guided.prefill_plan),
        "prefill": guided.prefill,
    }


ADAPTERS = {
    "compile_prefill_plan": prefill_plan,
    "split_skeleton_at_first_free": split,
    "resolve_guided_decode_for_params": guided_decode,
    "expand_short_name": lambda schema, name: eliza.expand_short_name(schema, name),
}


@pytest.mark.parametrize(
    "vector",
    [vector for vector in VECTORS if not vector["function"].startswith("repair")],
    ids=lambda vector: f"{vector['function']}: {vector['name']}",
)
def test_vector(vector):
    function = ADAPTERS.get(vector["function"]) or getattr(eliza, vector["function"])
    assert as_json(function(**vector["input"])) == vector["expected"]
