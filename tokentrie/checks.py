"""Checks of single values from outside. `error` is the class to raise."""

import math

from tokentrie.errors import InputError


def check_number(
    name: str,
    value: object,
    low: float,
    high: float,
    *,
    whole: bool = False,
    error: type[InputError] = InputError,
) -> None:
    number = value if isinstance(value, int | float) and not isinstance(value, bool) else math.nan
    if not low <= number <= high or (whole and isinstance(number, float)):
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise error(f"{name} must be {'an integer' if whole else 'a number'} {limits}")


def check_text(name: str, value: object, *, error: type[InputError] = InputError) -> str:
    if not isinstance(value, str):
        raise error(f"{name} must be a string, not {type(value).__name__}")
    try:
        value.encode()
    except UnicodeEncodeError as fault:
        raise error(f"{name} holds a lone surrogate, {value[fault.start]!r}") from None
    return value
