"""Tells when a request asks only for a label of its text, so that priors can be taken away."""

from collections.abc import Sequence
from typing import Final

from tokentrie.decode.choosing import MOST_SCORED_CHOICES
from tokentrie.messages import Message
from tokentrie.options import Settings

MAX_LABEL_CHARACTERS: Final = 40


def are_labels(choices: Sequence[str], settings: Settings) -> bool:
    """Whether they are few and short, and will be scored whole."""
    is_steered = settings.prefill or settings.lazy or settings.logit_bias
    if is_steered or not (settings.balance and 1 < len(choices) <= MOST_SCORED_CHOICES):
        return False
    return all(0 < len(choice) <= MAX_LABEL_CHARACTERS for choice in choices)


def ask_for_label(messages: Sequence[Message], choices: Sequence[str]) -> bool:
    """Whether they are examples of all the labels, and then a text.

    In other conversations the last message may hold the task, and priors do not help.
    """
    answers = {each["content"] for each in messages if each["role"] == "assistant"}
    return messages[-1]["role"] == "user" and answers == set(choices)
