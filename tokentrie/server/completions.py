"""`/v1/completions`: continues text as it is, with no chat template."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from tokentrie.errors import FieldError
from tokentrie.events import Logprob, Text
from tokentrie.options import Prompt
from tokentrie.result import Result
from tokentrie.server import questions
from tokentrie.server.fields import Fields, unsupported
from tokentrie.server.replies import Choices, Delta, Json, token_logprob


class Completion(Choices):
    def __init__(self, fields: Fields, model: str) -> None:
        super().__init__("cmpl-", ("text_completion", "text_completion"), model, fields)
        prompts = self._repeated(_prompts(fields.pop("prompt")))
        echo, logprobs = fields.take("echo", bool), fields.pop("logprobs")
        if echo and (logprobs is not None or not all(isinstance(each, str) for each in prompts)):
            raise unsupported("echo", " with logprobs or a prompt of token ids")
        schema = questions.read_format(fields, "response_format").get("schema")
        self.question = questions.read_question(
            fields, prompts, schema=schema, logprobs=logprobs, raw=True, prefill=""
        )
        self._echoes = [str(prompt) if echo else "" for prompt in prompts]
        self._offsets = [len(prompt) if isinstance(prompt, str) else 0 for prompt in prompts]

    def _content(self, index: int, result: Result) -> Json:
        text = self._echoes[index] + result.prose + result.text
        return {"text": text, **self._logprobs(index, result.logprobs)}

    def _nothing(self) -> Json:
        return {"text": ""}

    def opening(self) -> bytes:
        echoes = enumerate(self._echoes)
        return b"".join(self.chunk(index, {"text": text}) for index, text in echoes if text)

    def piece(self, index: int, event: Delta) -> bytes:
        assert isinstance(event, Text)  # a raw prompt has no reasoning and no tools
        return self.chunk(index, {"text": event.text, **self._logprobs(index, event.logprobs)})

    def _logprobs(self, index: int, entries: Sequence[Logprob]) -> Json:
        if "logprobs" not in self.question.options:
            return {}
        tokens = [*map(token_logprob, entries)]
        begun = (sum(byte >> 6 != 0b10 for byte in each.data) for each in entries)  # characters
        *offsets, self._offsets[index] = accumulate(begun, initial=self._offsets[index])
        tops = [
            {each["token"]: each["logprob"] for each in (*token["top_logprobs"], token)}
            for token in tokens
        ]
        return {
            "logprobs": {
                "tokens": [token["token"] for token in tokens],
                "token_logprobs": [token["logprob"] for token in tokens],
                "top_logprobs": tops,
                "text_offset": offsets,
            }
        }


def _prompts(given: object) -> list[Prompt]:
    def is_prompt(each: object) -> bool:
        return isinstance(each, str) or (isinstance(each, list) and {*map(type, each)} == {int})

    prompts = [given] if is_prompt(given) else given
    if not (isinstance(prompts, list) and prompts and all(map(is_prompt, prompts))):
        raise FieldError("prompt", "must be a string, a list of token ids, or a list of either")
    return prompts
