"""The rules that every program starts with: JSON values and plain text."""

from typing import Final

from tokentrie.constraints._program import END, Program

# Without caps a model that loves digits or blank lines never closes its document. Together they
# also keep every number finite as a float.
MAX_INTEGER_DIGITS: Final = 20
MAX_FRACTION_DIGITS: Final = 20
MAX_EXPONENT_DIGITS: Final = 2
MAX_WHITESPACE: Final = 16

_rules = Program()


def new_program() -> Program:
    """A program in which this module's rules are defined."""
    return _rules.copy()


def _one_of(ranges: bytes, then: int) -> int:
    """One byte from `ranges`, which lists first and last bytes in turn."""
    pairs = zip(ranges[::2], ranges[1::2], strict=True)
    return _rules.either([_rules.byte_range(first, last, then) for first, last in pairs])


def _sequence(*steps: bytes, then: int) -> int:
    for ranges in reversed(steps):
        then = _one_of(ranges, then)
    return then


def _up_to(count: int, ranges: bytes, then: int) -> int:
    node = then
    for _ in range(count):
        node = _rules.either([then, _one_of(ranges, node)])
    return node


def _multibyte_character(then: int) -> int:
    """Well-formed UTF-8 as in RFC 3629: no overlong forms, surrogates or values past U+10FFFF."""
    one_more = _one_of(b"\x80\xbf", then)
    two_more = _one_of(b"\x80\xbf", one_more)
    return _rules.either(
        [
            _one_of(b"\xc2\xdf", one_more),
            _sequence(b"\xe0\xe0", b"\xa0\xbf", then=one_more),
            _one_of(b"\xe1\xec\xee\xef", two_more),
            _sequence(b"\xed\xed", b"\x80\x9f", then=one_more),
            _sequence(b"\xf0\xf0", b"\x90\xbf", then=two_more),
            _sequence(b"\xf1\xf3", b"\x80\xbf", then=two_more),
            _sequence(b"\xf4\xf4", b"\x80\x8f", then=two_more),
        ]
    )


def _escape(then: int) -> int:
    """Surrogates come only in pairs, so that the decoded string can be encoded again."""
    digit = b"09afAF"
    last_two = _sequence(digit, digit, then=then)
    low_half = _rules.text(b"\\u", _sequence(b"ddDD", b"cfCF", then=last_two))
    code = _rules.either(
        [
            _sequence(b"09acACefEF", digit, then=last_two),
            _sequence(b"ddDD", b"07", then=last_two),
            _sequence(b"ddDD", b"89abAB", digit, digit, then=low_half),
        ]
    )
    short = _one_of(b'""\\\\//bbffnnrrtt', then)
    return _rules.text(b"\\", _rules.either([short, _rules.text(b"u", code)]))


def _characters(*, escaped: bool) -> int:
    loop = _rules.placeholder()
    ascii_forms = (
        [_one_of(b" !#[]\x7f", loop), _escape(loop)] if escaped else [_one_of(b"\x00\x7f", loop)]
    )
    _rules.define(loop, _rules.either([END, *ascii_forms, _multibyte_character(loop)]), True)
    return loop


def _digits(count: int, then: int, first: bytes = b"09") -> int:
    return _one_of(first, _up_to(count - 1, b"09", then))


def _integer(then: int) -> int:
    unsigned = _rules.either([_rules.text(b"0", then), _digits(MAX_INTEGER_DIGITS, then, b"19")])
    return _up_to(1, b"--", unsigned)


def _number() -> int:
    power = _up_to(1, b"++--", _digits(MAX_EXPONENT_DIGITS, END))
    exponent = _rules.either([END, _one_of(b"eeEE", power)])
    fraction = _rules.text(b".", _digits(MAX_FRACTION_DIGITS, exponent))
    return _integer(_rules.either([exponent, fraction]))


def _value(*, loose: bool) -> int:
    value = _rules.placeholder()

    def gap(then: int) -> int:
        return _rules.call(_WHITESPACE, then) if loose else then

    def separator(mark: bytes, then: int) -> int:
        return _rules.text(mark, gap(then)) if loose else _rules.text(mark + b" ", then)

    def container(opening: bytes, closing: bytes, *, keyed: bool) -> int:
        close, rest = _rules.text(closing, END), _rules.placeholder()
        item = _rules.call(value, gap(rest))
        if keyed:
            item = _rules.call(STRING, gap(separator(b":", item)))
        _rules.define(rest, _rules.either([close, separator(b",", item)]))
        return _rules.text(opening, gap(_rules.either([close, item])))

    scalars = [STRING, NUMBER, BOOLEAN, _rules.text(b"null", END)]
    containers = [container(b"[", b"]", keyed=False), container(b"{", b"}", keyed=True)]
    _rules.define(value, _rules.either(scalars + containers))
    return value


_WHITESPACE = _up_to(MAX_WHITESPACE, b"  \t\n\r\r", END)

TEXT: Final = _characters(escaped=False)
STRING_BODY: Final = _characters(escaped=True)
STRING_REST: Final = _rules.call(STRING_BODY, _rules.text(b'"', END))
"""What follows the opening quote."""
STRING: Final = _rules.text(b'"', STRING_REST)
INTEGER: Final = _integer(END)
NUMBER: Final = _number()
BOOLEAN: Final = _rules.either([_rules.text(b"true", END), _rules.text(b"false", END)])
VALUE: Final = _value(loose=False)
"""Any JSON value, laid out as `json.dumps` lays it out."""
LOOSE_VALUE: Final = _value(loose=True)
"""Any JSON value, with capped runs of whitespace inside its containers."""
