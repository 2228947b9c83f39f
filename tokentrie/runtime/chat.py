"""Renders a model's own chat template, in a sandbox, into tokens."""

from __future__ import annotations

import datetime
import functools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Final, NoReturn

import jinja2
import jinja2.sandbox

from tokentrie.errors import Error, InputError, ModelError
from tokentrie.runtime.tokenizer import Tokenizer, alternation

# While the template runs, special-token text in messages is broken up by Unicode noncharacters.
_ESCAPE: Final = "\ufdd0"
_BREAK: Final = _ESCAPE + "\ufdd1"
_ESCAPED_ESCAPE: Final = _ESCAPE + "\ufdd2"
_LONGEST_KEPT: Final = 1 << 15  # characters of a text whose results are cached


def _refuse(message: str) -> NoReturn:
    raise InputError(f"the model's chat template refuses these messages: {message}")


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=False, **options)  # escaping would expose the breaks


class Chat:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._special = re.compile(f"({alternation(tokenizer.specials)})")
        self._openings = {name[:n] for name in tokenizer.specials for n in range(1, len(name))}
        self._longest = max(map(len, self._openings), default=0)
        # Conversations repeat their earlier turns, which take milliseconds to tokenize again.
        self._encode = functools.lru_cache(maxsize=512)(self._encode_turn)
        self._defused = functools.lru_cache(maxsize=512)(self._defuse_text)

    @functools.cached_property
    def _template(self) -> jinja2.Template:
        if not self._tokenizer.template:
            raise ModelError("the model has no chat template; pass a string prompt with raw=True")
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals["raise_exception"] = _refuse
        environment.globals["strftime_now"] = lambda form: datetime.datetime.now().strftime(form)
        # This tag only marks the assistant's text for training.
        source = re.sub(r"(\{%-?\s*)generation(\s*-?%\})", r"\1if true\2", self._tokenizer.template)
        source = re.sub(r"(\{%-?\s*)endgeneration(\s*-?%\})", r"\1endif\2", source)
        try:
            return environment.from_string(source)
        except jinja2.TemplateError as error:
            raise ModelError(f"the model's chat template is malformed: {error}") from error

    def tokens(self, messages: Sequence[Mapping[str, Any]], thinking: str = "auto") -> list[int]:
        """The prompt up to where the assistant's answer begins."""
        variables = {} if thinking == "auto" else {"enable_thinking": thinking == "on"}
        try:
            text = self._template.render(
                messages=self._defuse(messages),
                add_generation_prompt=True,
                bos_token=self._tokenizer.bos_text,
                eos_token=self._tokenizer.eos_text,
                **variables,
            )
        except Error:
            raise
        except jinja2.exceptions.SecurityError as error:
            raise ModelError(f"the model's chat template is unsafe: {error}") from error
        except Exception as error:  # a template is a program, and can fail in any way
            raise InputError(
                f"the model's chat template failed on these messages: {error}"
            ) from error
        tokens = self._tokenize(text)
        bos = self._tokenizer.bos
        return tokens if tokens[: len(bos)] == bos else bos + tokens

    def _defuse(self, value: object) -> object:
        if isinstance(value, str):
            return self._defused(value) if len(value) < _LONGEST_KEPT else self._defuse_text(value)
        if isinstance(value, Mapping):
            return {self._defuse(key): self._defuse(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._defuse(item) for item in value]
        return value

    def _defuse_text(self, value: str) -> str:
        text = value.replace(_ESCAPE, _ESCAPED_ESCAPE)
        while self._special.search(text):  # again, for names that overlap
            text, before = self._special.sub(lambda m: _BREAK.join(m[0]), text), text
            if text == before:
                break
        # The template may trim this text and join it to one that completes a name.
        head = text.rstrip()
        if any(head[-n:] in self._openings for n in range(1, self._longest + 1)):
            return head + _BREAK + text[len(head) :]
        return text

    def _tokenize(self, text: str) -> list[int]:
        parts = self._special.split(text)
        specials = [self._tokenizer.specials[name] for name in parts[1::2]]
        turns = parts[::2]
        for index, token in enumerate(specials):
            before, after = self._tokenizer.strips(token)
            if before:
                turns[index] = turns[index].rstrip(" \t\n\r\f\v")
            if after:
                turns[index + 1] = turns[index + 1].lstrip(" \t\n\r\f\v")
        tokens: list[int] = []
        for index, turn in enumerate(turns):
            tokens += self._encode(turn) if len(turn) < _LONGEST_KEPT else self._encode_turn(turn)
            tokens += specials[index : index + 1]
        return tokens

    def _encode_turn(self, text: str) -> list[int]:
        return self._tokenizer.encode(text.replace(_BREAK, "").replace(_ESCAPED_ESCAPE, _ESCAPE))
