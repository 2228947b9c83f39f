"""The fields of a request. Each is honoured, has no bearing on the answer, or is refused."""

import json
from typing import Any, Final, TypeVar

from tokentrie.errors import FieldError, InputError

T = TypeVar("T")

_JSON_TYPES: Final = {bool: "a boolean", str: "a string", list: "an array", dict: "an object"}
_WITHOUT_BEARING: Final = {
    *("user", "metadata", "safety_identifier", "service_tier", "prediction", "store", "verbosity"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "promptCacheKey"),
    *("cache_prompt", "id_slot", "slot_id", "preserved_tokens", "truncation", "max_tool_calls"),
}
_ONLY_VALUE: Final[dict[str, object]] = {
    "modalities": ["text"],
    "background": False,
    "best_of": 1,
    "n": 1,
    "repeat_last_n": 64,
    "suffix": "",
}


def unsupported(name: str, remark: str = "") -> FieldError:
    return FieldError(name, f"is not supported{remark}", "unsupported_parameter")


class Fields:
    """Hands out each field once, so that those left over can be refused. Null means absent."""

    def __init__(self, fields: dict[str, Any], prefix: str = "") -> None:
        self.left = {name: value for name, value in fields.items() if value is not None}
        self._prefix = prefix

    @classmethod
    def parse(cls, body: bytes | bytearray) -> "Fields":
        try:
            value = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise InputError(f"the body is not valid JSON: {error}") from None
        if not isinstance(value, dict):
            raise InputError("the body must be a JSON object")
        return cls(value)

    def pop(self, name: str) -> Any:
        """For a value that the SDK checks."""
        return self.left.pop(name, None)

    def take(self, name: str, kind: type[T]) -> T | None:
        value = self.pop(name)
        if value is None or isinstance(value, kind):
            return value
        raise self.error(name, f"must be {_JSON_TYPES[kind]}")

    def error(self, name: str, problem: str) -> FieldError:
        return FieldError(self._prefix + name, problem)

    def inside(self, name: str) -> "Fields":
        return Fields(self.take(name, dict) or {}, f"{self._prefix}{name}.")

    def refuse_the_rest(self) -> None:
        for name, value in self.left.items():
            if name in _WITHOUT_BEARING or value == _ONLY_VALUE.get(name):
                continue
            only = f" other than as {json.dumps(_ONLY_VALUE[name])}" if name in _ONLY_VALUE else ""
            raise unsupported(self._prefix + name, only)
