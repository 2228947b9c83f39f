"""A corpus of utterances on many subjects, labelled by speech act, from which every task starts.

The files in utterances/ are model-written and model-labelled. They stand under headings such
as `# question`, with " | " between them. Braces hold words that a call would quote. An utterance
with `{}` is a frame: a template into which a task's own requests are put.
"""

from __future__ import annotations

import functools
import importlib.resources
import random
import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from tokentrie.tasks.acting.acts import ACTS, REQUEST
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Stretch

_JOINERS: Final = {
    "en": (" and ", ", but ", ", so ", " so ", ", ", " "),
    "de": (" und ", ", aber ", ", also ", ", ", " "),
    "es": (" y ", ", pero ", ", as\u00ed que ", ", ", " "),
    "fr": (" et ", ", mais ", ", alors ", ", ", " "),
    "it": (" e ", ", ma ", ", quindi ", ", ", " "),
    "nl": (" en ", ", maar ", ", dus ", ", ", " "),
    "pt": (" e ", ", mas ", ", ent\u00e3o ", ", ", " "),
    "zh": ("\uff0c",) * 3,
}
"""The first joins two commands, the second a contrast, and the rest a remark and a command."""
LANGUAGES: Final = tuple(_JOINERS)


@functools.cache
def lines_of(language: str) -> list[tuple[int, str]]:
    file, found = importlib.resources.files(__package__) / "utterances" / f"{language}.txt", []
    for section in file.read_text(encoding="utf-8").split("# ")[1:]:
        act, *lines = section.splitlines()
        found += [(ACTS.index(act), each) for line in lines for each in line.split(" | ")]
    return found


def frames(language: str) -> list[tuple[int, str]]:
    """Each with its act. English ones serve for other languages, whose encoders know both."""
    return [
        each for each in lines_of(language if language in LANGUAGES else "en") if "{}" in each[1]
    ]


class Labelled(NamedTuple):
    act: int
    text: Utterance
    words: Stretch
    quoted: set[int]


def _bare(language: str, *acts: str) -> list[str]:
    wanted = [*map(ACTS.index, acts)]
    lines = (line for act, line in lines_of(language) if act in wanted and "{}" not in line)
    return [line.rstrip(".!?\u3002") for line in lines]


def small_talk(language: str, shuffler: random.Random) -> Iterator[str]:
    """Frames that leave an utterance's act as it is."""
    language = language if language in LANGUAGES else "en"
    remarks = [re.sub("[{}]", "", each) for each in _bare(language, "remark", "past")]
    remarks = [each for each in remarks if len(each) < 45]
    while True:
        remark, between = shuffler.choice(remarks), shuffler.choice(_JOINERS[language][2:])
        yield f"{{}}, {remark.lower()}" if shuffler.random() < 0.25 else f"{remark}{between}{{}}"


def framed(frame: str, line: str) -> str:
    line = line.strip().rstrip(".!\u3002")
    return frame.replace("{}", line if frame.startswith("{}") else line[:1].lower() + line[1:])


def _labelled(parts: Sequence[tuple[int, str]]) -> Iterator[Labelled]:
    """Joins the parts into one text, and labels each part's words."""
    pieces = re.split("[{}]", "".join(line for _, line in parts))
    text, end, first = Utterance("".join(pieces)), 0, 0
    is_quoted = [at % 2 for at, piece in enumerate(pieces) for _ in piece]
    quoted = {at for at, (start, _) in enumerate(text.places) if is_quoted[start]}
    for act, line in parts:
        end += len(re.sub("[{}]", "", line))
        stop = sum(start < end for start, _ in text.places)
        yield Labelled(act, text, (first, stop), quoted)
        first = stop


def utterances(language: str) -> Iterator[Labelled]:
    """Each utterance alone, and some in pairs, since a clause's states depend on its neighbour."""
    lines, shuffler = [each for each in lines_of(language) if "{}" not in each[1]], random.Random(0)
    requests = _bare(language, "request")
    for each in lines:
        yield from _labelled([each])
    short = [(act, line) for act, line in lines if len(line) < 50]
    for (act, line), frame in zip(short[::2], small_talk(language, shuffler), strict=False):
        yield from _labelled([(act, framed(frame, line))])
    commands = [line for line in requests if len(line) < 30]
    for act, frame in frames(language):
        for line in shuffler.sample(commands, 5):
            yield from _labelled([(act, framed(frame, line))])
    for act, line in shuffler.sample(lines, len(lines) // 6):
        joiner = _JOINERS[language][act != REQUEST and shuffler.random() < 0.5]
        second = act, f"{joiner}{line[:1].lower()}{line[1:]}"
        yield from _labelled([(REQUEST, shuffler.choice(requests)), second])
