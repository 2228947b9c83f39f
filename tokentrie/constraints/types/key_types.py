"""Keys of a dict that load as something other than their text, so that two texts may be one key."""

from collections.abc import Callable, Hashable
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cache
from ipaddress import ip_address
from pathlib import PurePath
from typing import Any, Final

from tokentrie.constraints.schema.shapes import Array, Number, Object, Shape, leaves

KEY_TYPE: Final = "x-key-type"
"""The annotation by which the schema of a Python dict names its keys' type."""

CONSTANT: Final = "constant"
"""The key type under which an enum's numbers, booleans and null stand for their spellings."""


@cache
def _pydantic_loader(name: str) -> Callable[[str], Hashable]:
    import pydantic

    kind: Any = timedelta if name == "duration" else pydantic.AnyUrl
    return pydantic.TypeAdapter(kind).validate_python


_LOADERS: Final[dict[str, Callable[[str], Hashable]]] = {
    "lower": str.lower,
    "stripped": str.strip,
    "stripped lower": lambda key: key.strip().lower(),
    "decimal": lambda key: Decimal(key).normalize(),
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "path": PurePath,
    "ip": ip_address,
    "duration": lambda key: _pydantic_loader("duration")(key),
    "url": lambda key: _pydantic_loader("url")(key),
}


def has_typed_keys(shape: Object) -> bool:
    return bool(shape.key_values) or isinstance(shape.key, Number) or shape.key_type in _LOADERS


def loaded_key(shape: Object, key: str) -> Hashable:
    """Equal for the keys that load as one. A text that does not load stands for itself."""
    try:
        if isinstance(shape.key, Number):
            return (int if shape.key.integer else float)(key.rstrip("eE+-.") or "0")
        if shape.key_type in _LOADERS:
            loaded = _LOADERS[shape.key_type](key)
            return loaded if loaded == loaded else key  # NaN
    except (ValueError, ArithmeticError, ImportError):
        return key
    return shape.key_values.get(key, key)


def with_constant_keys(value: Any, shapes: list[Shape]) -> Any:
    """`value` with keys such as "1" turned back into the constants that they spell."""
    options = [leaf for shape in shapes for leaf in leaves(shape)]
    if isinstance(value, list):
        arrays = [option for option in options if isinstance(option, Array)]
        return [
            with_constant_keys(item, [inner for each in arrays for inner in each.under(index)])
            for index, item in enumerate(value)
        ]
    if not isinstance(value, dict):
        return value
    objects = [each for each in options if isinstance(each, Object) and all(map(each.under, value))]
    keys = objects[0].key_values if objects else {}
    return {
        keys.get(key, key): with_constant_keys(
            item, [inner for each in objects for inner in each.under(key)]
        )
        for key, item in value.items()
    }
