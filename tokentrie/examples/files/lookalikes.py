"""Refuses files that are no set of examples, with what they seem to be."""

import json
import re
from collections.abc import Sequence
from typing import Any, Final, NoReturn

from tokentrie.errors import InputError
from tokentrie.examples.files.heuristics import are_mostly
from tokentrie.examples.files.sheets import Hints, Sheet

_STARTS: Final = {
    (b"PK\3\4", b"\xd0\xcf\x11\xe0"): "a workbook or an archive; save the sheet as CSV",
    (b"\x1f\x8b",): "compressed; unpack it",
    (b"PAR1",): "Parquet; save it as JSON Lines",
    (b"%PDF-",): "a PDF document",
}
_R_TABLE: Final = "R's write.table, whose header does not name the row numbers; use write.csv"
_TEXTS: Final = {
    r"\0": "binary data, as it holds NUL bytes",
    r"(?i:\A\s*<(?:\?xml|!doctype|html))": "XML or HTML",
    r"^## intent:": "Rasa's old Markdown; `rasa data convert nlu` of Rasa 2 makes YAML of it",
    r'\A"[^"\n]+"(?: "[^"\n]+")+\n"1" ': _R_TABLE,
    r"\A__label__": "fastText's format; put the text and the label in two columns",
    r"^\| *:?--+:? *\|": "a Markdown table; remove its line of dashes",
    r"\A\[[\w .-]+\]\n+[\w-]+ *=": "a file of settings",
    r'\A\s*\{\s*"rasa_nlu_data"': "Rasa's old JSON; `rasa data convert nlu` makes YAML of it",
    r'\A\s*\{\s*"(?:\$schema"|type": *"object",\s*"properties")': "a schema; see --schema",
}
_KEYS: Final = {
    ("data", "annotations"): "an export of Label Studio",
    ("tokens", "ner_tags"): "tokens with their tags; write them as CoNLL",
    ("conversations",): "ShareGPT's conversations; write them as OpenAI's messages",
    ("rasa_nlu_data",): "Rasa's old JSON",
    ("type", "function"): "a list of tools, which goes after --tools",
    ("name", "parameters"): "a list of tools, which goes after --tools",
}
_OFFSETS: Final = re.compile(
    r'\[\d+, \d+, "|\{(?=[^{}]*"(?:label|entity)s?":)[^{}]*"start(?:_offset)?": \d'
)


def refuse(what: str) -> NoReturn:
    raise InputError(f"this seems to be {what}")


def refuse_bytes(data: bytes) -> None:
    for starts, what in _STARTS.items():
        if data.startswith(starts):
            refuse(what)


def refuse_text(text: str) -> None:
    """Looks at the file's start, but not inside quoted cells, which may hold any text."""
    top = text[:4096]
    for pattern, what in _TEXTS.items():
        found = re.search(pattern, top, re.MULTILINE)
        if found and top.count('"', 0, found.start()) % 2 == 0:
            refuse(what)
    header, *rows = (line.split("\t") for line in top.split("\n")[:3])
    if header[1:] and all(header) and rows[1:]:
        numbers = [row[0].strip('"') for row in rows if len(row) == len(header) + 1 and row[-1]]
        if len(numbers) == 2 and all(map(str.isdigit, numbers)):
            refuse(_R_TABLE)


def refuse_reprs(cells: Sequence[Any]) -> None:
    """Refuses Python's lists and dicts. To parse them would read NumPy's ['a' 'b'] as ['ab']."""
    filled = [cell for cell in cells if isinstance(cell, str) and cell not in ("", "[]", "{}")]
    if are_mostly([bool(re.match(r"[\[{]+'", cell)) for cell in filled]):
        refuse(
            "Python's lists or dicts, as pandas saves them; apply json.dumps to the column first"
        )


def refuse_keys(sheet: Sheet, hints: Hints) -> None:
    first = sheet.rows[0][1] if sheet.rows else {}
    keys = first.keys()
    if first and all(isinstance(v, dict) and "".join(v).isdigit() for v in first.values()):
        refuse('columns from pandas; save them with to_json(orient="records", lines=True)')
    for marks, what in _KEYS.items():
        if keys >= set(marks) and not (hints.text or hints.expected or keys & {"text", "expected"}):
            refuse(what)


def refuse_examples(pairs: Sequence[tuple[str, Any]]) -> None:
    """Refuses answers for which a constraint could be inferred, but a task would be useless."""
    written = json.dumps(pairs[:1000])
    if _OFFSETS.search(written):
        refuse("an export of doccano or spaCy; give each field's words in place of offsets")
    if '"O"' in written and re.search(r'"B-\w', written):
        refuse("words with BIO tags; write each word, a tab and its tag on a line, with no quotes")
