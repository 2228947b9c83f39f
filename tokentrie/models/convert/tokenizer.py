"""Converts tokenizer.json, where llama.cpp has a tokenizer that splits text by the same rules."""

import json
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType

from tokentrie.errors import ModelError

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPACE = "\u2581"
_WORDS = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
_METASPACE = {"type": "Metaspace", "replacement": _SPACE, "split": False}
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": _SPACE}

# Each known run of normalizer and pre-tokenizer steps, with llama.cpp's name for it.
_BYTE_LEVEL: list[tuple[list[dict[str, Any]], str]] = [
    ([_WORDS], "gpt-2"),
    ([{"type": "Digits", "individual_digits": True}, _WORDS], "smollm"),
    (
        [
            {
                "type": "Split",
                "pattern": {"Regex": LLAMA3_PATTERN},
                "behavior": "Isolated",
                "invert": False,
            },
            _WORDS | {"use_regex": False},
        ],
        "llama-bpe",
    ),
]
# The same for SentencePiece, with whether a space goes before the text.
_SENTENCEPIECE: list[tuple[list[dict[str, Any]], bool]] = [
    ([{"type": "Prepend", "prepend": _SPACE}, _MARK_SPACES], True),
    ([_MARK_SPACES], False),
    ([_METASPACE | {"prepend_scheme": "always"}], True),
    ([_METASPACE | {"prepend_scheme": "first"}], True),
    ([_METASPACE | {"prepend_scheme": "never"}], False),
]
_BYTE_TOKENS = frozenset(f"<0x{byte:02X}>" for byte in range(256))


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, vocab_size: int) -> None:
    """Adds the vocabulary, splitting rules, special tokens and chat template."""
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    model = tokenizer["model"]
    if model.get("type", "BPE") != "BPE":
        raise ModelError(f"the tokenizer type {model['type']} is not supported")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise ModelError(f"the tokenizer option {option} is not supported")
    steps = _steps(tokenizer.get("normalizer")) + _steps(tokenizer.get("pre_tokenizer"))
    tokens, types = _vocabulary(tokenizer, vocab_size)
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    if model.get("byte_fallback"):
        pre_tokenizer = "default"
        writer.add_add_space_prefix(_recognize(steps, _SENTENCEPIECE))
        _add_sentencepiece(writer, tokens, types, merges, model.get("unk_token"))
    else:
        pre_tokenizer = _recognize(steps, _BYTE_LEVEL)
        writer.add_tokenizer_model("gpt2")
        writer.add_token_merges([f"{left} {right}" for left, right in merges])
    if model.get("ignore_merges") and pre_tokenizer != "llama-bpe":
        raise ModelError("the tokenizer option ignore_merges is supported only with Llama 3's")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(types)

    special = gguf.SpecialVocab(folder, n_vocab=vocab_size)
    # Left unsaid, llama.cpp would add a BOS for some kinds of tokenizer.
    special.add_special_token.setdefault("bos", False)
    if (template := folder / "chat_template.jinja").exists():
        special.chat_template = template.read_text(encoding="utf-8")
    special.add_to_gguf(writer, quiet=True)


def _steps(stage: dict[str, Any] | None) -> list[dict[str, Any]]:
    if stage is None:
        return []
    if stage["type"] == "Sequence":
        inner = stage.get("normalizers", []) + stage.get("pretokenizers", [])
        return [step for part in inner for step in _steps(part)]
    # Offsets into the text do not affect which tokens come out.
    return [{key: value for key, value in stage.items() if key != "trim_offsets"}]


def _recognize(steps: list[dict[str, Any]], known: list[tuple[list[dict[str, Any]], Any]]) -> Any:
    for known_steps, meaning in known:
        if steps == known_steps:
            return meaning
    raise ModelError(
        f"the tokenizer's splitting rules are not supported: {json.dumps(steps):.600}; "
        "use a GGUF file of this model"
    )


def _vocabulary(tokenizer: dict[str, Any], vocab_size: int) -> tuple[list[str], list[TokenType]]:
    entries = {id_: (text, TokenType.NORMAL) for text, id_ in tokenizer["model"]["vocab"].items()}
    for added in tokenizer.get("added_tokens", []):
        text = added["content"]
        for option in ("lstrip", "rstrip", "single_word"):
            if added.get(option):
                raise ModelError(f"the option {option} of the token {text!r} is not supported")
        # Models often leave their role markers unflagged; users' text must not produce those.
        is_control = added.get("special") or (text.startswith("<|") and text.endswith("|>"))
        entries[added["id"]] = (text, TokenType.CONTROL if is_control else TokenType.USER_DEFINED)
    # Embedding matrices are often padded past the last token.
    rows = [entries.pop(id_, (f"[PAD{id_}]", TokenType.UNUSED)) for id_ in range(vocab_size)]
    if entries:
        raise ModelError(f"the token id {next(iter(entries))} is beyond the model's vocab_size")
    tokens = [text for text, _ in rows]
    if not all(tokens) or len(set(tokens)) != vocab_size:
        raise ValueError("a token is empty, or two have the same text")
    return tokens, [kind for _, kind in rows]


def _add_sentencepiece(
    writer: gguf.GGUFWriter,
    tokens: list[str],
    types: list[TokenType],
    merges: list[list[str]],
    unknown: str | None,
) -> None:
    """Adds the model and scores, and marks the byte and unknown tokens in `types`."""
    if not _BYTE_TOKENS.issubset(tokens):
        raise ModelError("a byte-fallback tokenizer without all 256 byte tokens is not supported")
    for id_, token in enumerate(tokens):
        if token in _BYTE_TOKENS:
            types[id_] = TokenType.BYTE
        elif token == unknown:
            types[id_] = TokenType.UNKNOWN
    # llama.cpp joins the pair whose result scores highest, so an earlier merge scores higher.
    ranks: dict[str, int] = {}
    for rank, (left, right) in enumerate(merges):
        ranks.setdefault(left + right, rank)
    writer.add_tokenizer_model("llama")
    writer.add_token_scores([-float(ranks.get(token, len(merges))) for token in tokens])
