"""Counts the schemas that compile and the instances judged rightly, beside llguidance alone.

Each line of the file holds a `schema` and `tests`: instances (`data`) marked `valid` or not.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from llguidance import LLMatcher

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.schema.language import Reading, shape_language
from tokentrie.errors import ConstraintError


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemas", type=Path, help="a JSON Lines file")
    parser.add_argument("--verbose", action="store_true", help="list refusals and misjudgements")
    arguments = parser.parse_args()
    vocabulary = Vocabulary([bytes([byte]) for byte in range(256)] + [b""], [256])
    counts: Counter[str] = Counter({"invalid instances accepted": 0})
    notes = []
    with arguments.schemas.open(encoding="utf-8") as lines:
        for number, case in enumerate(map(json.loads, lines), 1):
            counts["schemas"] += 1
            alone = LLMatcher.validate_grammar(LLMatcher.grammar_from_json_schema(case["schema"]))
            counts["schemas compiled by llguidance alone"] += not alone
            try:
                reading = Reading.of(case["schema"])
                inner = shape_language(reading.shape, vocabulary)
            except ConstraintError as error:
                notes.append(
                    f"line {number}: {error}{'' if alone else ' (llguidance compiles it)'}"
                )
                continue
            counts["schemas compiled by tokentrie"] += 1
            language = reading.repeats.prevented(inner, vocabulary)
            counts["schemas compiled without llguidance"] += isinstance(inner, Automaton)
            for test in case["tests"]:
                text = json.dumps(test["data"], ensure_ascii=False)
                end = language.start().after_bytes(text.encode())
                accepted = end is not None and end.may_end
                kind = "valid" if test["valid"] else "invalid"
                outcome = f"{kind} instances {'accepted' if accepted else 'rejected'}"
                counts[outcome] += 1
                if accepted != test["valid"]:
                    notes.append(f"line {number}: {outcome}: {text[:100]}")
    for label, count in sorted(counts.items()):
        print(f"{count:6}  {label}")
    if arguments.verbose:
        print(*notes, sep="\n")
    return int(counts["invalid instances accepted"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
