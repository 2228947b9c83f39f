"""Characters that a model has no tokens for are shown to it as escapes."""

import json

from tokentrie._vocabulary import Vocabulary


def with_escapes(text: str, vocabulary: Vocabulary, misread: str = "") -> str:
    """JSON's escapes are used, so that a model which copies one into a string gives it back.

    The characters in `misread` are escaped too. Lone surrogates stay as they are.
    """
    escapes = {
        ord(character): json.dumps(character)[1:-1].replace("\x7f", r"\u007f")
        for character in set(text)
        if character in misread or _lacks(vocabulary, character)
    }
    return text.translate(escapes) if escapes else text


def _lacks(vocabulary: Vocabulary, character: str) -> bool:
    data = character.encode(errors="ignore")
    if all(vocabulary.longest_token(bytes((byte,))) >= 0 for byte in data):
        return False
    whole = vocabulary.longest_token(data)
    return whole < 0 or vocabulary.piece(whole) != data
