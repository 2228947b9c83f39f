"""How sure the model was of what it wrote."""

import math

from tokentrie.decode.fields import scalar_fields
from tokentrie.decode.passage import Passage


def field_confidence(passage: Passage) -> dict[str, float]:
    """For each enum and boolean field, its value's probability among the legal ones."""
    choices = passage.choices
    if all(choice.log_chance is None for choice in choices):
        return {}
    confidence, first = {}, 0
    for name, value, start, stop in scalar_fields(passage.text):
        while first < len(choices) and choices[first].stop <= start:
            first += 1
        last = first
        while last < len(choices) and choices[last].start < stop:
            last += 1
        chances = [choice.log_chance for choice in choices[first:last]]
        if chances and None not in chances and isinstance(value, str | bool):
            confidence[name] = min(1.0, math.exp(sum(filter(None, chances))))
    return confidence
