"""Accuracy of the SDK's descriptions, against none and against the bare constraint.

python benchmarks/wording.py [--model MODEL] [--workloads FOLDER] [--every N] [SET ...]
"""

import argparse
import json
from pathlib import Path

import wording_cases as cases

from tokentrie import SDK, TokenLimitError
from tokentrie.constraints.types.typed import typed_schema

BARE = {
    "schema": "Answer in JSON that fits this schema:\n{}\n\n{}",
    "skeleton": "Answer in JSON that fits this skeleton:\n{}\n\n{}",
    "choices": "Answer with one of: {}\n\n{}",
    "regex": "Answer with text that matches this regular expression: {}\n\n{}",
}


def own_sets():
    def listed(kind, groups, convert):
        return [
            (prompt, kind, convert(source), expected)
            for source, group in groups.items()
            for prompt, expected in group.items()
        ]

    return {
        "schemas": listed("schema", cases.SCHEMAS, lambda kind: typed_schema(kind).schema),
        "choices": listed("choices", cases.CHOICES, list),
        "regexes": listed("regex", cases.REGEXES, str),
        "tools": [(prompt, "tools", cases.TOOLS, call) for prompt, call in cases.CALLS.items()],
    }


def workload(path, every):
    """Only the last thing that the user said, without the workload's instructions and examples."""
    for line in path.read_text(encoding="utf-8").splitlines()[::every]:
        request = json.loads(line)
        (kind,) = BARE.keys() & request.keys()
        prompt = request["messages"][-1]["content"].rpartition("Request: ")[2]
        yield prompt, kind, request[kind], request["expected"]


def score(sdk, wording, prompt, kind, source, expected):
    """The share of the expected keys that are right. A tool call must be wholly right."""
    if kind == "tools":
        if wording == "none":  # tools are always described
            return False
        calls = sdk.generate(prompt, tools=source, max_tokens=128, stop=" ").tool_calls
        call = {"tool": calls[0].name, **calls[0].arguments} if calls else {"tool": None}
        return expected.items() <= call.items()
    if wording == "bare":
        prompt = BARE[kind].format(source if kind == "regex" else json.dumps(source), prompt)
    if wording != "shipped":
        prompt = [{"role": "user", "content": prompt}]
    value = sdk.generate(prompt, max_tokens=128, **{kind: source}).value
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
    arguments = parser.parse_args()
    sets = own_sets()
    for path in sorted(arguments.workloads.glob("*.jsonl")) if arguments.workloads else ():
        sets[path.stem] = list(workload(path, arguments.every))
    with SDK(arguments.model, threads=arguments.threads) as sdk:
        for name in arguments.sets or sets:
            wordings = ("none", "shipped") if name == "tools" else ("none", "bare", "shipped")
            figures = [f"{each} {accuracy(sdk, each, sets[name]):.2f}" for each in wordings]
            print(f"{name} ({len(sets[name])}):", ", ".join(figures), flush=True)


if __name__ == "__main__":
    main()
