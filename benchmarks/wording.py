"""Accuracy of the SDK's descriptions, against none and against the bare constraint.

python benchmarks/wording.py [--model MODEL] [--workloads FOLDER] [--every N] [SET ...]

Wordings: none (the text alone), bare, unbalanced (as shipped, with balance=False) and shipped.
"""

import argparse
import dataclasses
import json
import time
from pathlib import Path

import wording_cases as cases
import wording_labels as labels
import wording_records as records

from tokentrie import SDK, TokenLimitError
from tokentrie.constraints.types.typed import typed_schema

BARE = {
    "schema": "Answer in JSON that fits this schema:\n{}\n\n{}",
    "skeleton": "Answer in JSON that fits this skeleton:\n{}\n\n{}",
    "choices": "Answer with one of: {}\n\n{}",
    "regex": "Answer with text that matches this regular expression: {}\n\n{}",
}


def same(source):
    return source


def own_sets():
    def listed(kind, groups, convert):
        return [
            (prompt, kind, convert(source), expected)
            for source, group in groups.items()
            for prompt, expected in group.items()
        ]

    def labelled(groups):
        return [
            (text, "choices", list(group), label)
            for group in groups.values()
            for label, texts in group.items()
            for text in texts
        ]

    return {
        "schemas": listed("schema", cases.SCHEMAS, same),
        "documents": listed("schema", records.DOCUMENTS, same),
        "defaults": listed("schema", records.DEFAULTS, same),
        "labels": labelled(labels.TUNED),
        "uneven-labels": labelled(labels.UNEVEN),
        "held-out-labels": labelled(labels.HELD_OUT),
        "choices": listed("choices", cases.CHOICES, list),
        "regexes": listed("regex", cases.REGEXES, str),
    }


def workload(path, every):
    """Only the last thing that the user said, without the workload's instructions and examples."""
    for line in path.read_text(encoding="utf-8").splitlines()[::every]:
        request = json.loads(line)
        (kind,) = BARE.keys() & request.keys()
        prompt = request["messages"][-1]["content"].rpartition("Request: ")[2]
        yield prompt, kind, request[kind], request["expected"]


def score(sdk, wording, prompt, kind, source, expected):
    """The share of the expected keys that are right."""
    if wording == "bare":
        shown = typed_schema(source).schema if kind == "schema" else source
        prompt = BARE[kind].format(shown if kind == "regex" else json.dumps(shown), prompt)
    if wording in ("none", "bare"):
        prompt = [{"role": "user", "content": prompt}]
    value = sdk.generate(
        prompt, max_tokens=128, balance=wording == "shipped", **{kind: source}
    ).value
    value = dataclasses.asdict(value) if dataclasses.is_dataclass(value) else value
    if not isinstance(expected, dict):
        return value == expected
    return sum(value.get(key) == right for key, right in expected.items()) / len(expected)


def accuracy(sdk, wording, requests):
    total = 0
    for request in requests:
        try:
            total += score(sdk, wording, *request)
        except TokenLimitError:  # an answer that rambles is a wrong one
            continue
    return total / len(requests)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--workloads", type=Path, help="a folder of JSON Lines requests")
    parser.add_argument("--every", type=int, default=1, help="take every Nth workload request")
    parser.add_argument("--wordings", default="none,bare,unbalanced,shipped")
    arguments = parser.parse_args()
    sets = own_sets()
    for path in sorted(arguments.workloads.glob("*.jsonl")) if arguments.workloads else ():
        sets[path.stem] = list(workload(path, arguments.every))
    with SDK(arguments.model, threads=arguments.threads) as sdk:
        for name in arguments.sets or sets:
            figures = []
            for wording in arguments.wordings.split(","):
                started, share = time.process_time(), accuracy(sdk, wording, sets[name])
                each = (time.process_time() - started) / len(sets[name])
                figures.append(f"{wording} {share:.2f} in {each * 1000:.0f} CPU ms")
            print(f"{name} ({len(sets[name])}):", ", ".join(figures), flush=True)


if __name__ == "__main__":
    main()
