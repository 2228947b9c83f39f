"""A task as one file, which every later release must read. See docs/internals/formats.md."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import stat
import struct
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeVar, cast

import numpy as np

from tokentrie.cache import MemoryCache, content_key, file_identity
from tokentrie.errors import InputError, TaskError
from tokentrie.reports.report import Report, from_saved, to_saved
from tokentrie.tasks import on_demand
from tokentrie.tasks.conversations.habits import Habits
from tokentrie.tasks.encoder.origins import Origin, Weights
from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.heads.calibration import PlattScaling
from tokentrie.tasks.heads.classifier import Classifier
from tokentrie.tasks.heads.fitting import Linear
from tokentrie.tasks.heads.scope import ScopeDetector
from tokentrie.tasks.heads.word_features import TaggerLayout
from tokentrie.tasks.learned import Learned
from tokentrie.tasks.plans import plan
from tokentrie.tasks.plans.conversions import is_known
from tokentrie.tasks.sections import SectionWriter, aligned_buffer, padded, read_array, read_blob
from tokentrie.values.lexicon import Lexicon

if TYPE_CHECKING:
    from tokentrie.tasks.acting.acts import ActDetector

FORMAT: Final = 2

_MAGIC: Final = b"tokentrie task\n\0"
_HEADER: Final = struct.Struct("<16sIQ32s")  # magic, format, bytes of JSON, SHA-256 of the rest
_opened: Final[MemoryCache[Any]] = MemoryCache(32)

T = TypeVar("T")


class Stored(NamedTuple):
    constraint: dict[str, Any]
    learned: Learned
    report: Report
    lessons: bytes | None = None


def to_bytes(task: Stored, *, with_encoder: bool) -> list[bytes | memoryview]:
    learned, writer = task.learned, SectionWriter()
    array, scope = writer.array, learned.scope

    def head(linear: Linear) -> dict[str, Any]:
        return {"weights": array(linear.weights, "<f2"), "bias": array(linear.bias, "<f4")}

    def plan_head(linear: Linear) -> dict[str, Any]:
        if not isinstance(linear, on_demand.Ranker):
            return head(linear)
        usual_words, core = linear.template
        return head(linear) | {"usual_words": writer.blob(usual_words), "core": core}

    def origin(each: Origin) -> dict[str, Any]:
        file = writer.blob(each.weights.data) if each.weights and with_encoder else None
        return {"name": each.name, "trace": array(each.trace, "<f2"), "file": file}

    def detector(acts: ActDetector) -> dict[str, Any]:
        things = {tool: head(each) for tool, each in acts.things.heads.items()}
        return head(acts.head) | {
            "signs": head(acts.signs),
            "asking": acts.asking,
            "switches": acts.switches,
            "excused": acts.excused,
            "stoppers": acts.stoppers,
            "things": [things, acts.things.leads],
        }

    contents = {
        "constraint": task.constraint,
        "plan": plan.to_json(learned.plan),
        "layers": learned.layers,
        "pooled": learned.pooled,
        "heads": [*map(plan_head, learned.heads)],
        "familiarity": head(scope.groups)
        | {"answers_none": scope.answers_none, "views": scope.views},
        "correction": learned.correction,
        "writing": learned.writing,
        "longest": learned.longest,
        "shown": learned.shown,
        "origins": {source: origin(each) for source, each in learned.origins.items()},
        "lexicon": learned.lexicon and learned.lexicon.data,
        "tagger_layout": learned.tagger_layout,
        "acts": learned.acts and detector(learned.acts),
        "word_by_word": learned.word_by_word,
        "habits": asdict(learned.habits),
        "recalled": learned.recalled,
        "report": to_saved(task.report),
        "lessons": task.lessons and writer.blob(task.lessons),
    }
    index, digest = padded(json.dumps(contents).encode(), _HEADER.size), hashlib.sha256()
    for part in (index, *writer.parts):
        digest.update(part)
    return [_HEADER.pack(_MAGIC, FORMAT, len(index), digest.digest()), index, *writer.parts]


def from_bytes(data: memoryview, name: str = "the task") -> Stored:
    if bytes(data[: len(_MAGIC)]) != _MAGIC:
        raise TaskError(f"{name} is not a task file")
    damaged = TaskError(f"{name} is damaged or cut short; copy or learn it again")
    if len(data) < _HEADER.size:
        raise damaged
    _, version, size, digest = _HEADER.unpack_from(data)
    if version > FORMAT:
        raise TaskError(f"{name} has format {version}, which needs a later release of tokentrie")
    body = data[_HEADER.size :]
    if not version or hashlib.sha256(body).digest() != digest:
        raise damaged
    try:
        contents = json.loads(bytes(body[:size]))
        return _task(on_demand.upgraded(contents) if version == 1 else contents, body[size:])
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise damaged from error


def _task(contents: dict[str, Any], sections: memoryview) -> Stored:
    def array(entry: dict[str, Any]) -> Floats:
        return read_array(sections, entry).astype(np.float32)

    def head(entry: dict[str, Any]) -> Linear:
        return Linear(array(entry["weights"]) * entry.get("gain", 1), array(entry["bias"]))

    def ranker(entry: dict[str, Any], linear: Linear) -> Linear:
        usual_words = bytes(read_blob(sections, *entry["usual_words"]))
        return on_demand.Ranker.restored(linear, usual_words, entry["core"])

    def origin(entry: dict[str, Any]) -> Origin:
        weights = entry["file"] and Weights.of(read_blob(sections, *entry["file"]))
        return Origin(entry["name"], array(entry["trace"]), weights)

    def detector(entry: dict[str, Any]) -> ActDetector:
        heads, leads = entry["things"]
        heads = {tool: head(heads[tool]) for tool in heads}
        things = on_demand.ThingDetector(heads, [*leads], pooled[-1])
        return on_demand.ActDetector(
            head(entry["signs"]),
            head(entry),
            pooled[0],
            dict(entry["asking"]),
            things,
            dict(entry["switches"]),
            dict(entry["excused"]),
            [*entry["stoppers"]],
        )

    root = plan.from_json(contents["plan"])
    pooled = [(source, int(layer)) for source, layer in contents["pooled"]]
    heads = [*map(head, contents["heads"])]
    for node in plan.walk(root):
        if isinstance(node, plan.Branch | plan.Labels):
            heads[node.head] = Classifier(heads[node.head].weights, heads[node.head].bias, pooled)
        elif isinstance(node, plan.Quoted):
            if not all(map(is_known, node.conversions)):
                raise ValueError("unknown conversion")
            if node.head is not None:
                heads[node.head] = ranker(contents["heads"][node.head], heads[node.head])
    scope = contents["familiarity"]
    learned = Learned(
        root,
        heads,
        {source: [*map(int, each)] for source, each in contents["layers"].items()},
        pooled,
        ScopeDetector(head(scope), bool(scope["answers_none"]), int(scope["views"])),
        PlattScaling(*contents["correction"]),
        PlattScaling(*contents["writing"]),
        int(contents["longest"]),
        [(text, answer) for text, answer in contents["shown"]],
        {source: origin(entry) for source, entry in contents["origins"].items()},
        contents["lexicon"] and Lexicon(contents["lexicon"]),
        TaggerLayout.from_json(contents["tagger_layout"]),
        contents["acts"] and detector(contents["acts"]),
        contents["word_by_word"],
        Habits.from_json(contents["habits"]) if "habits" in contents else Habits(),
        {key: (value, day) for key, (value, day) in contents.get("recalled", {}).items()},
    )
    lessons = bytes(read_blob(sections, *kept)) if (kept := contents.get("lessons")) else None
    return Stored(dict(contents["constraint"]), learned, from_saved(contents["report"]), lessons)


def _checked(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a task is a Task or the path of its file, not {type(path).__name__}")
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", str(path)):  # other surrogates stand for bytes
        raise InputError(f"{path!r:.80} is not a valid path")
    return Path(os.path.expanduser(path))


def read_task(path: object, restore: Callable[[Stored], T]) -> T:
    """A file is read again only once it has changed."""
    file = _checked(path)

    def read() -> T:
        with file.open("rb") as stream:
            is_task = stream.read(len(_MAGIC)) == _MAGIC  # a model passed by mistake is not read
            # Not mapped, so that a task outlives whatever happens to its file.
            data = aligned_buffer(stream.seek(0, os.SEEK_END) * is_task)
            stream.seek(0)
            return restore(from_bytes(data[: stream.readinto(data)], str(file)))

    try:
        if not stat.S_ISREG(file.stat().st_mode):
            raise TaskError(f"{file} is not a task file")
        key = content_key(str(file.absolute()), file_identity(file))
        return cast("T", _opened.get_or_build(key, read))
    except OSError as error:
        raise TaskError(f"cannot read the task {file}: {error.strerror}") from None


def write_task(task: Stored, path: object, *, with_encoder: bool) -> None:
    """The file appears whole or not at all. One that it replaces passes on its permissions."""
    file = Path(os.path.realpath(_checked(path)))
    parts = to_bytes(task, with_encoder=with_encoder)
    temporary = file.parent / f".task-{os.urandom(8).hex()}.part"
    try:
        if file.exists() and not file.is_file():
            raise TaskError(f"cannot write the task {file}: it is not a plain file")
        with temporary.open("xb") as stream:
            with contextlib.suppress(OSError):
                temporary.chmod(stat.S_IMODE(file.stat().st_mode))
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, file)
    except OSError as error:
        raise TaskError(f"cannot write the task {file}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
