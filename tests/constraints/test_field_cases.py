import json
from pathlib import Path

import pytest

from tests.constraints.languages import VOCABULARY, check, schema_language
from tokentrie.constraints.gbnf.lowering import compile_gbnf
from tokentrie.constraints.guidance.regex import compile_regex
from tokentrie.errors import ConstraintError

COMPILERS = {"schema": schema_language, "regex": compile_regex, "grammar": compile_gbnf}
LINES = (Path(__file__).parents[1] / "field_cases.jsonl").read_text("utf-8").splitlines()
CASES = [case for case in map(json.loads, LINES) if COMPILERS.keys() & case["request"]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_field_case(case):
    (kind,) = COMPILERS.keys() & case["request"]
    if case["accepts"]:
        check(COMPILERS[kind](case["request"][kind], VOCABULARY), case["accepts"], case["rejects"])
    else:
        with pytest.raises(ConstraintError, match="root"):
            COMPILERS[kind](case["request"][kind], VOCABULARY)
