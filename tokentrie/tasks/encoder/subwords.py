"""An encoder's tokenizer, held in a few arrays so that a task's file can carry it."""

from __future__ import annotations

import functools
import string
import unicodedata
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from numpy.typing import NDArray

from tokentrie.errors import ModelError
from tokentrie.tasks.encoder._subwords import LONGEST_PIECE, Unigram, WordPiece

if TYPE_CHECKING:
    from tokentrie.runtime.gguf_file import GGUFFile

_WORD_START: Final = "\u2581".encode()
_NORMAL: Final = 1  # the only type of token that a text may produce
_UNKNOWN_PENALTY: Final = 10  # SentencePiece's, below the rarest piece
_IDEOGRAPHS: Final = (  # as a pattern, these ranges would take milliseconds to compile
    *((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x2A6DF)),
    *((0x2A700, 0x2B81F), (0x2B920, 0x2CEAF), (0x2F800, 0x2FA1F)),
)


class Subwords:
    """WordPiece or Unigram, with the place of each token in the text. Threads may share one."""

    def __init__(self, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        """Raises ValueError if these are not what another instance held. Copies no array."""
        self.settings, self.arrays = settings, arrays
        self._model: WordPiece | Unigram
        try:
            self.size: int = settings["size"]
            self.opening: list[int] = settings["opening"]
            self.closing: list[int] = settings["closing"]
            lowercase = bool(settings["lowercase"])
            if settings["model"] == "wordpiece":
                options = lowercase, bool(settings["strip_accents"])
                self._model = WordPiece(arrays, functools.partial(_bert_normalized, *options))
            elif settings["model"] == "unigram":
                self._model = Unigram(arrays)
            else:
                raise ValueError("the tokenizer is neither WordPiece nor Unigram")
            self._lowers_first = lowercase and settings["model"] == "unigram"
            extremes = [int(arrays["ids"].min()), int(arrays["ids"].max())]
            ids = self.opening + self.closing + extremes
            if not all(type(id_) is type(self.size) is int and 0 <= id_ < self.size for id_ in ids):
                raise ValueError("a token's id is outside the vocabulary")
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"the tokenizer is malformed ({error!r})") from error

    @classmethod
    def from_gguf(cls, file: GGUFFile) -> Subwords | None:
        """None for another kind of tokenizer."""
        try:
            if not (parts := _read(file)):
                return None
            settings, arrays = parts
            prompt = cls(settings, arrays).encode(file.value("tokentrie.prompt", ""))
            return cls(settings | {"opening": settings["opening"] + prompt[:, 0].tolist()}, arrays)
        except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
            raise ModelError(f"the tokenizer of {file.path} is malformed ({error})") from error

    def encode(self, text: str) -> NDArray[np.int32]:
        """A row for each token: its id, and where it starts and stops among the characters.

        A span leaves out the space before a word. No text gives a control token.
        """
        if self._lowers_first:
            text = text.replace("\u0130", "i").lower()  # that one alone would become two
        return self._model.encode(text)


@functools.lru_cache(8192)
def _bert_normalized(lowercase: bool, strip_accents: bool, character: str) -> bytes:
    """BERT's cleaning and splitting, none of which depends on a character's neighbours."""
    category = unicodedata.category(character)
    if character in "\t\n\r" or category[0] == "Z":
        return b" "
    if category in ("Cc", "Cf", "Co", "Cs") or character == "\ufffd":
        return b""
    is_ideograph = any(first <= ord(character) <= last for first, last in _IDEOGRAPHS)
    text = f" {character} " if is_ideograph else character
    if strip_accents:
        parts = unicodedata.normalize("NFD", text)
        text = "".join(part for part in parts if unicodedata.category(part) != "Mn")
    return "".join(
        f" {part} " if part in string.punctuation or unicodedata.category(part)[0] == "P" else part
        for part in (text.lower() if lowercase else text)
    ).encode()


def _read(file: GGUFFile) -> tuple[dict[str, Any], dict[str, NDArray[Any]]] | None:
    """What a file leaves unsaid is as llama.cpp takes it."""

    def value(key: str, default: object = None) -> Any:
        return file.value(f"tokenizer.ggml.{key}", default)

    is_wordpiece, lowercase = value("model") == "bert", bool(file.value("tokentrie.lowercase"))
    if not is_wordpiece and not (value("model") == "t5" and value("add_space_prefix")):
        return None
    tokens, kinds = value("tokens"), value("token_type")
    usable = range(len(tokens)) if kinds is None else np.flatnonzero(kinds == _NORMAL).tolist()
    ids = {b"": value("unknown_token_id", 100 if is_wordpiece else 2)}
    for id_ in usable:
        piece = tokens[id_]
        # In WordPiece the mark alone is the character itself, within a word.
        if piece.startswith(_WORD_START) and not (is_wordpiece and piece == _WORD_START):
            piece = b" " + piece.removeprefix(_WORD_START)
        if 0 < len(piece) <= LONGEST_PIECE:
            ids[piece] = id_
    arrays, settings = _sorted_pieces(ids), {"size": len(tokens)}
    if is_wordpiece:
        uncased = value("normalizer.lowercase", True)
        return settings | {
            "model": "wordpiece",
            "lowercase": lowercase or uncased,
            "strip_accents": value("normalizer.strip_accents", uncased),
            "opening": [value("bos_token_id", value("cls_token_id", 101))],
            "closing": [value("seperator_token_id", 102)],  # sic
        }, arrays
    scores = arrays["scores"] = value("scores")[arrays["ids"]]
    scores[0] = scores.min() - _UNKNOWN_PENALTY
    arrays["charsmap"] = value("precompiled_charsmap", np.empty(0, np.uint8)).view(np.uint8)
    return settings | {
        "model": "unigram",
        "lowercase": lowercase,
        "opening": [value("bos_token_id")] if value("add_bos_token") else [],
        "closing": [value("eos_token_id", 1)] if value("add_eos_token", True) else [],
    }, arrays


def _sorted_pieces(ids: dict[bytes, int]) -> dict[str, NDArray[Any]]:
    """The empty piece must be there, with the id of the unknown token."""
    pieces, prefixes = sorted(ids), [0]
    for prefix, piece in enumerate(pieces[1:]):  # the piece before, or one of its prefixes
        while not piece.startswith(pieces[prefix]):
            prefix = prefixes[prefix]
        prefixes.append(prefix)
    return {
        "pieces": np.frombuffer(b"".join(pieces), np.uint8),
        "offsets": np.cumsum([0, *map(len, pieces)], dtype=np.int32),
        "prefixes": np.array(prefixes, np.int32),
        "ids": np.array([ids[piece] for piece in pieces], np.int32),
    }
