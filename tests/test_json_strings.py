import json
import re
from random import Random

from tests.constraints.languages import VOCABULARY, accepts, schema_language
from tokentrie.constraints.gbnf.lowering import compile_gbnf
from tokentrie.eliza import Span, compile_skeleton_to_gbnf
from tokentrie.json_strings import CHARACTER

PARTS = [*'a"\\/nu\n\x7fé😀', r"\u", r"\ud83d", r"\uDE00", r"\u00e9", r"\uD7FF", "d8", "00"]


def is_string(text):
    try:
        json.loads(text).encode()
    except ValueError:
        return False
    return True


def test_every_notation_allows_the_same_strings():
    random = Random(0)
    languages = [
        schema_language({"type": "string"}, VOCABULARY),
        schema_language({"type": "string", "maxLength": 99}, VOCABULARY),
        compile_gbnf(compile_skeleton_to_gbnf([Span.string()]).source, VOCABULARY),
    ]
    for _ in range(2000):
        text = '"' + "".join(random.choices(PARTS, k=random.randrange(5))) + '"'
        verdicts = {accepts(language, text) for language in languages}
        verdicts.add(bool(re.fullmatch(f'"{CHARACTER}*"', text)))
        assert verdicts == {is_string(text)}, text
