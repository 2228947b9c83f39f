"""Follows a plan for one text, and so drafts its answer."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from tokentrie.constraints.schema.shapes import Object
from tokentrie.events import field_name
from tokentrie.examples.forms import Form
from tokentrie.examples.validity import Gap, Shapes, constants_of, has_gaps, tags_of, under
from tokentrie.tasks import on_demand
from tokentrie.tasks.encoder.utterance import Layers, Utterance
from tokentrie.tasks.encoder.words import Floats, Stretch
from tokentrie.tasks.heads.classifier import Classifier
from tokentrie.tasks.heads.fitting import Linear, log_chances
from tokentrie.tasks.heads.tagger import marked, tag
from tokentrie.tasks.heads.word_features import TaggerLayout, word_rows
from tokentrie.tasks.plans.drafts import Command, Draft
from tokentrie.tasks.plans.gaps import find_gaps
from tokentrie.tasks.plans.namelists import NameLists
from tokentrie.tasks.plans.plan import (
    ABSENT,
    Branch,
    Fixed,
    Items,
    Labels,
    Node,
    Quoted,
    Struct,
    Tagged,
    children,
    expression_kinds,
    members,
    reads_documents,
    walk,
)
from tokentrie.tasks.plans.quotes import Candidates, QuoteReader, Refused
from tokentrie.tasks.plans.tagged import Clause, Kinds, tag_turns
from tokentrie.tasks.plans.telling_words import keys_of
from tokentrie.tasks.settings import CALLS

if TYPE_CHECKING:
    from tokentrie.tasks.plans.renaming import Changes, Relisted

_SHORTEST_PAIR: Final = 6  # words of two commands, unless a word such as "and" parts them
_UNFOUND: Final = 0.1  # the chance of a null where the text seems to have a value


class Filler:
    """A plan, bound to the shapes of its constraint. Any number of threads may share one."""

    def __init__(
        self, plan: Node, form: Form, layout: TaggerLayout, changes: Changes | None = None
    ) -> None:
        """With `changes`, the form is not the one that the plan was made for."""
        self.plan, self.form, self.layout, self._changes = plan, form, layout, changes
        self.lists = changes.lists if changes else NameLists()
        self.relisted: dict[Node, Relisted] = {}
        self.readers: dict[Node, QuoteReader] = {}
        self.kinds: dict[Node, Kinds] = {}
        self._takes_text: dict[Node, bool] = {}
        self._bind(plan, form.shapes)
        self.documents = on_demand.DocumentPlan(plan) if reads_documents(plan) else None
        choices = plan.options if isinstance(plan, Branch) and form.choices else ()
        self.barred = [
            at
            for at, option in enumerate(choices)
            if isinstance(option, Fixed) and not form.validity.holder(form.shapes, option.value)
        ]
        """The choices that were removed."""
        if not form.choices:
            self._relist(plan, form.shapes)
        self.calls = plan if form.makes_calls and isinstance(plan, Items) else None
        self.tools = {*constants_of(under(under(form.shapes, 0), "name"))} if self.calls else set()
        """The names of the tools that can be called today."""
        namers = {each.listed: each.namer for each in self.readers.values() if each.is_said}
        self.namers = [*filter(None, namers.values())]
        self._expression_kinds = expression_kinds(plan)

    def _bind(self, node: Node, shapes: Shapes) -> None:
        if isinstance(node, Struct):
            # Another tool's shape would let an argument take that tool's values.
            fixed = {key: each.value for key, each in node.fields.items() if type(each) is Fixed}
            objects = (shape for shape in shapes if isinstance(shape, Object))
            others = [shape for shape in objects if not tags_of(shape).items() <= fixed.items()]
            shapes = [shape for shape in shapes if shape not in others] or shapes
            for key, child in node.fields.items():
                self._bind(child, own := under(shapes, int(key) if node.is_list else key))
                self._relist(child, own)
        else:
            for child in children(node):
                self._bind(child, under(shapes, 0) if isinstance(node, Items) else shapes)
        if isinstance(node, Quoted):
            self.readers[node] = QuoteReader(node, shapes, self.form, self.lists)
        elif isinstance(node, Tagged):
            quoted = [each for each in members(node.body) if isinstance(each, Quoted)]
            self.kinds[node] = Kinds(
                {each.kind: each.need for each in quoted if each.need},
                {each.kind for each in quoted if each.is_list},
                {each.kind: self.readers[each] for each in quoted if self.readers[each].may_fail},
            )

    def _relist(self, node: Node, shapes: Shapes) -> None:
        """Notes a classified field whose enum has changed."""
        inner = node.body if isinstance(node, Tagged) else node
        if isinstance(inner, Gap) or (inner in self.readers and self.readers[inner].is_said):
            return
        if self._changes and (relisted := self._changes.relisted(shapes)):
            self.relisted[node] = relisted

    def takes_text(self, node: Node) -> bool:
        """Whether it takes words or a list, in which an "and" may stand."""
        if node not in self._takes_text:
            self._takes_text[node] = any(
                isinstance(each, Labels) or (each in self.readers and self.readers[each].takes_text)
                for each in walk(node)
            )
        return self._takes_text[node]

    def fill(self, text: Utterance, heads: Sequence[Linear], layers: Layers) -> Draft:
        text.kinds = self._expression_kinds
        filling = Filling(self, text, heads, layers)
        draft = filling.draft
        draft.value = filling.member(self.plan, Clause(text.whole), "", 1.0)
        if self._changes:
            draft.value = self._changes.conformed(draft.value)
        return self.check(draft, text)

    def check(self, draft: Draft, text: Utterance) -> Draft:
        """Gives a valid draft its text. In any other, puts gaps in the place of what is invalid."""
        value, form = draft.value, self.form.for_text(text.string)
        draft.text = None if value is ABSENT or has_gaps(value) else form.text(value)
        if draft.text is None or not form.accepts(draft.text):
            draft.text = None
            value = Gap() if value is ABSENT else form.validity.mended(value, form.shapes)
            draft.value = value if has_gaps(value) else Gap()
            for name in (field_name(path) for path, _ in find_gaps(draft.value)):
                for notes in (draft.confidence, draft.sources):
                    for key in [key for key in notes if _lies_in(key, name)]:
                        del notes[key]
        return draft


def _lies_in(name: str, parent: str) -> bool:
    return not parent or name == parent or name.startswith((f"{parent}.", f"{parent}["))


class Filling:
    """One walk over the plan, for one text."""

    def __init__(
        self,
        filler: Filler,
        text: Utterance,
        heads: Sequence[Linear],
        layers: Layers,
        passed_over: Sequence[Stretch] = (),
    ) -> None:
        """`passed_over` has the values that belong to other calls of the clause."""
        self.filler, self.text, self.heads, self.layers = filler, text, heads, layers
        self.draft, self.passed_over = Draft(), passed_over
        self.mentioned: set[int] = set()
        self.quoted: set[int] = set()
        self._document = filler.documents and filler.documents.reader(filler, text, heads, layers)

    def value(self, node: Node, place: Clause, path: str, chance: float) -> Any:
        """`path` is as ".items[0].title", and `chance` is that of the choices which led here."""
        match node:
            case Quoted():
                return self._quoted(node, place, path, chance)
            case Fixed():
                return self._note(node.value, path, chance)
            case Struct():
                filled = {}
                for key, child in node.fields.items():
                    inner = f"{path}[{key}]" if node.is_list else f"{path}.{key}"
                    if (member := self.member(child, place, inner, chance)) is not ABSENT:
                        filled[key] = member
                return list(filled.values()) if node.is_list else filled
            case Tagged():
                kinds = self.filler.kinds[node]
                if self.text.turns and place.words == self.text.whole:
                    tagged = tag_turns(self.text, kinds, functools.partial(self._tag, node.head))
                else:
                    tagged = self._tag(node.head, place.words, kinds)
                self._counted(tagged.tagging.chance)
                return self.value(node.body, tagged, path, chance)
            case Branch():
                return self._branch(node, place, path, chance)
            case Labels():
                return self._labels(node, place, path, chance)
            case Items() if self._document:
                return self._document.rows(self, node, place.words, path, chance)
            case Items():
                return self._items(node, place, path, chance)
        return node

    def member(self, node: Node, place: Clause, path: str, chance: float) -> Any:
        """As `value`, for a whole field, where a name from today's enum overrules the heads."""
        if not (relisted := self.filler.relisted.get(node)):
            return self.value(node, place, path, chance)
        named = relisted.named(self.text, place.words)
        self.quoted.update(at for span in named for at in range(*span))
        values = [*dict.fromkeys(named.values())]
        if not named:
            return relisted.valid(self.value(node, place, path, chance))
        if relisted.is_list:
            return self._note(values, path, chance)
        self.draft.sources[path.removeprefix(".")] = self.text.characters(max(named))
        return self._note(values[0], path, chance) if len(values) == 1 else Refused()

    def classify(self, node: Branch | Labels, place: Clause) -> Floats:
        quoted = marked(place.tagging.marks, place.words[0]) if node.sees_spans else None
        head = self.heads[node.head]
        assert isinstance(head, Classifier)
        exclusive = isinstance(node, Branch)
        logs = head.log_chances(self.text, place.words, quoted, exclusive=exclusive)
        if self._document and place.words == self.text.whole:
            return self._document.by_body(head, logs, quoted, exclusive=exclusive)
        return logs

    def _branch(self, node: Branch, place: Clause, path: str, chance: float) -> Any:
        logs, cued = self.classify(node, place), set()
        if node.cues:
            keys = keys_of(self.text.words[slice(*place.words)])
            cued = {node.cues[key] for key in keys if key in node.cues}
            logs[[*cued]] += CALLS.cue
            logs = log_chances(logs)
        if self.filler.barred and node is self.filler.plan:
            logs[self.filler.barred] = -np.inf
        best = int(logs.argmax())
        own = math.exp(logs[best])
        least = CALLS.least_without_cue if node.cues else CALLS.least_evidence
        if node.cues is not None and best not in cued and own < least:
            return Gap()
        return self.value(node.options[best], place, path, chance * self._counted(own))

    def _counted(self, chance: float) -> float:
        """Multiplies a chance into that of the whole draft, and returns it."""
        self.draft.chance *= chance
        return chance

    def _note(self, value: Any, path: str, chance: float) -> Any:
        """Records a field's confidence, and returns its value."""
        if path:
            self.draft.confidence[path.removeprefix(".")] = min(chance, 1.0)
        return value

    def _labels(self, node: Labels, place: Clause, path: str, chance: float) -> Any:
        chances = np.exp(self.classify(node, place), dtype=float)
        count = min(max(int((chances > 0.5).sum()), node.fewest), node.most)
        picked = np.isin(np.arange(len(chances)), np.argsort(-chances, kind="stable")[:count])
        own = np.where(picked, chances, 1 - chances).prod()
        if node.fewest:
            own = min(1, own / max(1 - (1 - chances).prod(), 1e-9))
        chance *= self._counted(float(own))
        if values := list(itertools.compress(node.values, picked)):
            return self._note(values, path, chance)
        return self.value(node.otherwise, place, path, chance)

    def _tag(self, head: int, words: Stretch, kinds: Kinds) -> Clause:
        (needs, lists, fallible), layout, (first, _) = kinds, self.filler.layout, words
        found = {
            kind: reader.candidates(self.text, words, self.passed_over)
            for kind, reader in fallible.items()
        }
        wholes = {kind: each.wholes(first) for kind, each in found.items()}

        def judge(start: int, stop: int, kind: int) -> float:
            return fallible[kind].cost(self.text, (first + start, first + stop), found[kind])

        rows, judges = word_rows(self.text, self.layers, words, layout), dict.fromkeys(found, judge)
        tagging = tag(self.heads[head], rows, layout, needs, lists, judges, wholes)
        spans: dict[int, list[Stretch]] = {}
        for start, stop, kind in tagging.marks:
            spans.setdefault(kind, []).append((first + start, first + stop))
        return Clause(words, tagging, spans, found)

    def _quoted(self, node: Quoted, place: Clause, path: str, chance: float) -> Any:
        if self._document:
            place = self._document.picked(node, place.words, self.draft)
        chance *= place.tagging.by_kind[node.kind]
        whole, place = place, place.turns.get(node.kind, place)
        reader, spans = self.filler.readers[node], place.spans.get(node.kind, [])
        candidates = place.candidates.get(node.kind, Candidates())
        if reader.is_said and not self._document:
            explained = marked(place.tagging.marks, place.words[0])
            if reader.is_unknown(self.text, place.words, spans[0] if spans else None, explained):
                return Refused()
            if spans and self.filler.calls:
                own = reader.firmness(self.text, place.words, spans[0], candidates, explained)
                chance *= self._counted(own)
        if not spans and {*candidates.ruled_out} - {*self.passed_over}:  # "all but the office"
            return Refused()
        if not spans:
            value = self.value(node.otherwise, whole, path, chance)
            if isinstance(value, Gap) and reader.takes_none:
                return self._note(None, path, chance * self._counted(_UNFOUND))
            return value
        values, seen = list[Any](), set()
        for span in spans:
            self.quoted.update(range(*span))
            self.mentioned.update(candidates.mentioned(span))
            value, characters, own = reader.read(self.text, span, candidates)
            chance *= self._counted(own)
            if node.repeats or value not in seen:
                name = f"{path}[{len(values)}]" if node.is_list else path
                self.draft.sources[name.removeprefix(".")] = characters
                values.append(value)
                seen.add(value)
        return self._note(values if node.is_list else values[0], path, chance)

    def _items(self, node: Items, place: Clause, path: str, chance: float) -> list[Any]:
        (first, last), cuts = place.words, []
        is_short = node is self.filler.calls and last - first < _SHORTEST_PAIR
        if node.head is not None and not is_short and not self.text.turns:
            tagging = self._tag(node.head, place.words, Kinds({}, {0}, {})).tagging
            cuts = [first + start for start, _, _ in tagging.marks if start]
            chance *= self._counted(tagging.chance)
        if node is self.filler.calls:
            return on_demand.CallReader(self, node.body).calls(cuts)
        items: list[Any] = []
        for words in itertools.pairwise([first, *cuts, last]):
            item = self.value(node.body, Clause(words), f"{path}[{len(items)}]", chance)
            if item is not ABSENT:
                items.append(item)
        return items

    def apart(
        self, node: Node, words: Stretch, path: str, passed_over: Sequence[Stretch] = ()
    ) -> Draft:
        """Fills one call into a draft of its own."""
        part = Filling(self.filler, self.text, self.heads, self.layers, passed_over)
        draft = part.draft
        draft.value = part.value(node, Clause(words), path, 1.0)
        mentioned = frozenset(part.mentioned)
        draft.commands.append(Command(words, mentioned, mentioned | part.quoted, draft.chance))
        return draft

    def tool_chances(self, node: Branch, words: Stretch) -> Floats:
        return np.exp(self.classify(node, Clause(words)))
