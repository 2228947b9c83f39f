"""The parts that only some tasks use. Each is imported when it is first asked for here.

A device that answers with a task starts sooner for every module that it does not load. So the code
that every task runs reaches these as `on_demand.NAME`, and imports them only for their types.
"""

import importlib
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from tokentrie.tasks.acting.acts import ActDetector as ActDetector
    from tokentrie.tasks.acting.things import ThingDetector as ThingDetector
    from tokentrie.tasks.beside import Variants as Variants
    from tokentrie.tasks.conversations.frames import frames as frames
    from tokentrie.tasks.conversations.history import Tracker as Tracker
    from tokentrie.tasks.documents.ranker import Ranker as Ranker
    from tokentrie.tasks.documents.reading import DocumentPlan as DocumentPlan
    from tokentrie.tasks.documents.reading import DocumentScope as DocumentScope
    from tokentrie.tasks.format1 import upgraded as upgraded
    from tokentrie.tasks.learning import learn as learn
    from tokentrie.tasks.plans.commands import CallReader as CallReader
    from tokentrie.tasks.privacy import without_examples as without_examples
    from tokentrie.tasks.teaching import teach as teach
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = getattr(importlib.import_module(f"{__package__}.{_MODULES[name]}"), name)
        globals()[name] = found
        return found


_MODULES: Final = {
    "ActDetector": "acting.acts",
    "CallReader": "plans.commands",
    "DocumentPlan": "documents.reading",
    "DocumentScope": "documents.reading",
    "Ranker": "documents.ranker",
    "ThingDetector": "acting.things",
    "Tracker": "conversations.history",
    "Variants": "beside",
    "frames": "conversations.frames",
    "learn": "learning",
    "teach": "teaching",
    "upgraded": "format1",
    "without_examples": "privacy",
}
