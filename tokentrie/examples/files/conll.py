"""CoNLL: a word and its BIO tag a line, and an empty line after each sentence."""

import itertools
import re
from collections.abc import Sequence
from typing import Final

from tokentrie.errors import InputError
from tokentrie.examples.files.entities import Marked, with_rows
from tokentrie.examples.files.heuristics import UNSPACED, are_mostly, padded_words, recur
from tokentrie.examples.files.lookalikes import refuse
from tokentrie.examples.files.sheets import Sheet
from tokentrie.examples.validity import Shapes

_TAG: Final = re.compile(r"O|[BIESLU]-\S+")
_KEY: Final = re.compile(r"# ?([\w-]+) ?[=:](.*)")
_NO_GAP: Final = re.compile(f"[{UNSPACED}]{{2}}")
_HEADER: Final = re.compile(r"(?i)-DOCSTART-|(?:word|token)s?\s.*(?:tag|label)s?$")
_MOST_WORDS: Final = 10_000


def _cells(line: str) -> list[str]:
    return re.split(r" *\t[ \t]*" if "\t" in line else " +", line)


def _is_comment(line: str) -> bool:
    """A word may begin with # too."""
    return line.startswith("#") and bool(_KEY.match(line) or not _TAG.fullmatch(_cells(line)[-1]))


def is_conll(text: str) -> bool:
    lines = [line for line in map(str.strip, text[: 1 << 20].split("\n")) if line]
    rows = [cells for line in lines if not _is_comment(line) and len(cells := _cells(line)) > 1]
    if text.startswith("# ") and are_mostly([len(row) == 10 and "_" in row for row in rows]):
        refuse("a treebank in CoNLL-U, which has no BIO tags")
    tags = [row[-1] if _TAG.fullmatch(row[-1]) and " " not in row[0] else "" for row in rows]
    is_tagged = "O" in tags or {"B", "I"} <= {tag[:1] for tag in tags}
    is_bio = is_tagged and 4 * len(rows) > len(lines) and are_mostly([*map(bool, tags)])
    if (not is_bio or {*tags} == {"O", ""}) and _are_tagged_words(text[: 1 << 16]):
        refuse(
            "sentences with a word a line, but not with BIO tags such as O, B-city and I-city; "
            "if each line is an example of its own, remove the empty lines"
        )
    return is_bio


def _are_tagged_words(text: str) -> bool:
    """Whatever the tags. Unlike labelled words in groups, a sentence has several tags."""
    blocks = [
        [_cells(line.strip()) for line in block.split("\n") if not line.startswith("# ")]
        for block in re.split(r"\n\s*\n", text.strip())
    ]
    rows = [row for block in blocks for row in block]
    tags = [row[-1] for row in rows]
    are_words = are_mostly(
        [
            len(row) > 1 and all(" " not in c and len(padded_words(c).split()) < 5 for c in row)
            for row in rows
        ]
    )
    # Between spaces, only capitals tell a tag from the last word of a text.
    are_tags = "\t" in text or are_mostly(
        [bool(re.fullmatch(r"[A-Z][A-Z_$-]*(?:[_-]\w+)?", t)) for t in tags]
    )
    are_mixed = [len({row[-1] for row in block}) > 1 for block in blocks]
    are_sentences = len(rows) < 100 * len(blocks) and (sum(are_mixed) > 1 or "O" in tags)
    return len(blocks) > 1 and are_words and are_tags and are_sentences and recur(tags)


def read_conll(text: str, shapes: Shapes | None) -> Sheet:
    sheet, texts = Sheet("line"), []
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    blocks = [
        [*block] for is_filled, block in itertools.groupby(lines, lambda e: bool(e[1])) if is_filled
    ]
    ends_in_intent = are_mostly([len(_cells(block[-1][1])) == 1 for block in blocks])
    has_more_tags = False
    for block in blocks:
        keys, rows, faults = dict[str, str](), [], len(sheet.faults)
        for number, line in block:
            if _is_comment(line):
                keys |= {found[1].lower(): found[2].strip()} if (found := _KEY.match(line)) else {}
            elif _HEADER.match(line):
                sheet.tally(number, "left out {} as a header")
            elif len(cells := _cells(line)) > 1 and _TAG.fullmatch(cells[-1]):
                rows.append(cells)
                between = cells[1 + cells[0].isdigit() : -1]
                has_more_tags |= any(cell.startswith(("B-", "I-")) for cell in between)
            elif ends_in_intent and number == block[-1][0]:
                keys["intent"] = line
            else:
                sheet.faults.append(
                    (number, "it does not end in a tag such as O, B-city or I-city")
                )
        if rows and len(sheet.faults) == faults:
            with sheet.reading(block[0][0]):
                texts.append(Marked(block[0][0], *_sentence(rows, keys)))
    if has_more_tags:
        sheet.notes.append("only the last column of tags is read; to learn another, put it last")
    return with_rows(sheet, texts, shapes)


def _sentence(
    rows: Sequence[list[str]], keys: dict[str, str]
) -> tuple[str, str | None, list[tuple[str, str]]]:
    if len(rows) > _MOST_WORDS:
        raise InputError(f"it has over {_MOST_WORDS} words; put an empty line after each sentence")
    is_numbered = all(len(row) > 2 and row[0] == str(at) for at, row in enumerate(rows, 1))
    text, starts = _placed(words := [row[is_numbered] for row in rows], keys.get("text", ""))
    spans: list[tuple[str, int, int]] = []
    unfinished = None
    for row, word, start in zip(rows, words, starts, strict=True):
        mark, _, name = row[-1].partition("-")
        if name:  # CoNLL-2003 begins an entity with I too
            goes_on = mark in "IEL" and name == unfinished
            spans.append((name, spans.pop()[1] if goes_on else start, start + len(word)))
        unfinished = name if mark in "BI" else None
    return text, keys.get("intent"), [(name, text[start:stop]) for name, start, stop in spans]


def _placed(words: Sequence[str], text: str) -> tuple[str, list[int]]:
    """The text and each word's start. It is made of the words unless the given one is."""
    if "".join(text.split()) != "".join("".join(words).split()) or any(" " in w for w in words):
        pairs = itertools.pairwise(["", *words])
        text = "".join(" " * (not _NO_GAP.match(a[-1:] + b)) + b for a, b in pairs).lstrip()
    starts, stop = [], 0
    for word in words:
        starts.append(text.find(word, stop))
        if starts[-1] < 0:
            raise InputError(f"the word {word!r:.80} is not in its text")
        stop = starts[-1] + len(word)
    return text, starts
