from collections.abc import Sequence

from tokentrie.tasks.documents.ranker import Group
from tokentrie.tasks.encoder.words import Floats

def pool(
    sums: Floats,
    weights: Floats,
    groups: Sequence[Group],
    rows: Sequence[Floats],
    backward: bool = False,
) -> None:
    """Writes each group's scores to its `rows`, from `sums` of [words, all groups' windows].

    Backward, the rows' slopes are written to `sums` and added to the traits' `weights`.
    The caller keeps windows and traits in range.
    """
