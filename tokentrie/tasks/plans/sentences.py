"""Plans for short texts. Taggers mark the quoted fields, and each item of a list has a clause."""

from tokentrie.constraints.schema.shapes import Shape
from tokentrie.examples.validity import Gap, Shapes
from tokentrie.tasks.encoder.words import overlaps
from tokentrie.tasks.heads.tagger_data import TaggerData
from tokentrie.tasks.plans import clauses
from tokentrie.tasks.plans.plan import ABSENT, Items, Node, Quoted
from tokentrie.tasks.plans.planning import Planner, Samples, is_scalar


class SentencePlanner(Planner):
    def _with_head(
        self, node: Quoted, located: Samples, rest: Samples, shapes: Shapes, tagging: TaggerData
    ) -> Node:
        """One tagger's spans cannot overlap, so a field that often shares words gets its own."""
        shared = 0
        for sample in located:
            taken = [places[0] for _, places in tagging.claims_of(sample) if len(places) == 1]
            shared += sum(all(overlaps(each, taken) for each in places) for places in sample.value)
        own = TaggerData() if 4 * shared > sum(len(each.value) for each in located) else tagging
        node.kind = own.kinds
        own.kinds += 1
        for sample in located:
            own.claim(sample, [(node.kind, places) for places in sample.value])
        return node if own is tagging else self._tagged(own, node)

    def _items(self, samples: Samples, shape: Shape) -> Node:
        items, cuts, mingled = [], TaggerData(kinds=1), 0
        for sample in samples:
            found = clauses.split(sample.text, sample.words, sample.value or [ABSENT])
            if found is None:
                mingled += 1
                continue
            found = clauses.merged(sample.text, found) if self._form.makes_calls else found
            items += [sample._replace(words=words, value=item) for words, item in found]
            cuts.claim(sample, [(0, [(at, at + 1)]) for (at, _), _ in found[1:]])
        values = (item for sample in samples for item in sample.value)
        if 3 * mingled > len(samples) or all(map(is_scalar, values)):
            return Gap()
        body = self._item(items, shape)
        has_cuts = any(sample.value for sample in cuts.samples.values())
        return Items(self._head(cuts) if has_cuts else None, body)
