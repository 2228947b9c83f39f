"""Rasa's NLU training data in YAML."""

import re
from collections.abc import Iterator
from typing import Any, Final

from tokentrie.errors import InputError, MissingDependencyError
from tokentrie.examples.files.entities import Marked, is_quoted, with_rows
from tokentrie.examples.files.lookalikes import refuse
from tokentrie.examples.files.sheets import Sheet
from tokentrie.examples.validity import Shapes
from tokentrie.text_files import parse_json

_ENTITY: Final = re.compile(
    r"\[([^\[\]]+)\](?:\(([^:()]+)(?::([^()]+))?\)|(\{[^{}]*\}|\[ *\{[^\[\]]*\]))"
)
_OTHERS: Final = {
    "stories": "Rasa's stories",
    "rules": "Rasa's rules",
    "pipeline": "Rasa's configuration",
    "responses": "Rasa's domain or responses",
    "utterances": "a data set of Snips",
}


def is_yaml(text: str) -> bool:
    """It has a key that opens a block, and no line that could only be something else."""
    opens = re.search(r"^(?:- )?[\w-]+: *(?:#.*)?\n\s*[ -]", text, re.MULTILINE)
    return bool(opens) and not re.search(r'^(?![\w"-]+:\s|[\s#%.-]|\Z)', text, re.MULTILINE)


def read_rasa(text: str, shapes: Shapes | None) -> Sheet:
    sheet, synonyms, texts, unused = Sheet("line"), {}, [], set[str]()
    for item in _items(text, unused):
        members = _members(item)
        kind = next((k for k in ("intent", "synonym", "lookup", "regex") if k in members), None)
        if kind in ("lookup", "regex"):
            unused.add(kind)
            continue
        with sheet.reading(_line(item)):
            if kind is None or "examples" not in members or not _scalar(members[kind]):
                raise InputError("an item needs examples, and an intent, synonym, lookup or regex")
            for number, example in _examples(members["examples"], sheet):
                with sheet.reading(number):
                    if kind == "synonym":
                        synonyms[example.casefold()] = _scalar(members[kind])
                    else:
                        texts.append((number, _scalar(members[kind]), *_marks(example)))
    marks = [mark for *_, own in texts for mark in own]
    synonyms = {m["words"].casefold(): m["value"] for m in marks if m.get("value")} | synonyms
    unused |= {"group" for mark in marks if "group" in mark}
    if unused:
        sheet.notes.append(f"not used: {', '.join(map(repr, sorted(unused)))}")
    # A field that copies words cannot give others, and an enum would turn new names into old ones.
    closed = {name for name in {*map(_name, marks)} if not is_quoted(name, shapes or [])}
    shown = {mark["words"].casefold() for mark in marks if _name(mark) in closed}
    idle = [w for w, value in synonyms.items() if w not in shown and w != value.casefold()]
    if idle and marks and shapes:
        sheet.notes.append(
            "a synonym applies only where a schema gives its entity an enum and an example has it, "
            f"so these do not: {', '.join(map(repr, idle)):.200}"
        )

    def entity(mark: dict[str, str]) -> tuple[str, str]:
        name, words = _name(mark), mark["words"]
        value = mark.get("value") or synonyms.get(words.casefold(), words)
        return name, value if name in closed else words

    marked = [Marked(n, plain, intent, [*map(entity, own)]) for n, intent, plain, own in texts]
    return with_rows(sheet, marked, shapes)


def _name(mark: dict[str, str]) -> str:
    return "_".join(mark[key] for key in ("entity", "role") if mark.get(key))


def _items(text: str, unused: set[str]) -> list[Any]:
    """The YAML nodes under `nlu`. Nodes know their lines, and keep `no` and `1.10` as written."""
    try:
        import yaml
    except ImportError as error:
        raise MissingDependencyError("reading YAML needs PyYAML: pip install pyyaml") from error
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text, yaml.BaseLoader)):
            raise InputError("YAML's aliases, such as *name, are not read; write the text out")
        roots = [*yaml.compose_all(text, yaml.BaseLoader)]
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"not valid YAML: {cause:.300}") from None
    documents = [_members(root) for root in roots]
    keys = {key: node for document in documents for key, node in document.items()}
    if roots and "nlu" not in keys:
        is_hassil = "intents" in keys and keys["intents"].id == "mapping"
        other = next((_OTHERS[key] for key in keys if key in _OTHERS), "YAML")
        what = "hassil's templates" if is_hassil else other
        refuse(f"{what}, and not Rasa's examples, which stand under the key nlu")
    unused |= keys.keys() - {"nlu", "version"}
    lists = [document["nlu"] for document in documents if "nlu" in document]
    if any(node.id != "sequence" and node.value for node in lists):
        raise InputError("nlu must be a list, with a dash before each intent")
    return [item for node in lists for item in node.value]


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _scalar(node: Any) -> str:
    if node.id != "scalar":
        raise InputError(f"there is a {node.id} on line {_line(node)}, where text belongs")
    return str(node.value).strip()


def _members(node: Any) -> dict[str, Any]:
    members = {}
    for key, value in node.value if node.id == "mapping" else ():
        if (name := _scalar(key)) in members:
            raise InputError(f"line {_line(key)}: the key {name!r:.80} comes twice")
        members[name] = value
    return members


def _examples(node: Any, sheet: Sheet) -> Iterator[tuple[int, str]]:
    """From a list, or from a block of text that looks like one."""
    if node.id == "sequence":
        for item in node.value:
            with sheet.reading(_line(item)):
                yield _line(item), _scalar(_members(item).get("text", item))
        return
    if not _scalar(node) or node.style == ">":
        raise InputError("write `examples: |`, and under it each example after a dash")
    for at, line in enumerate(map(str.strip, node.value.split("\n")), 1):
        number = _line(node) + at * (node.style == "|")
        if line.startswith("-"):
            yield number, line[1:].strip()
        elif line.startswith("#"):
            sheet.tally(number, "left out {} as a comment")
        elif line:
            sheet.faults.append((number, "an example must begin with a dash"))


def _marks(example: str) -> tuple[str, list[dict[str, str]]]:
    """Its plain text, and what it says of each entity."""
    marks = []
    for words, name, value, data in _ENTITY.findall(example):
        given = parse_json(data) if data else {"entity": name.strip('" '), "value": value.strip()}
        for mark in given if isinstance(given, list) else [given]:
            if not isinstance(mark, dict) or not mark.get("entity"):
                raise InputError(f'the annotation of {words!r:.80} has no "entity"')
            marks.append(
                {k: str(v) for k, v in mark.items() if v is not None} | {"words": words.strip()}
            )
    if re.search(r"\][({]", plain := _ENTITY.sub(r"\1", example)):
        raise InputError("an annotation is not written as [words](entity) or [words]{...}")
    return plain, marks
