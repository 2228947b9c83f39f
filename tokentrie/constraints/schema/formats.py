"""The string formats that are enforced."""

from typing import Final

_FOURTH: Final = "(?:0[48]|[2468][048]|[13579][26])"  # 04, 08, ... 96
_YEAR: Final = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_DAY_OF_YEAR: Final = (
    r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    "|(?:0[13578]|1[02])-31)"
)
_DATE: Final = rf"(?:{_YEAR}-{_DAY_OF_YEAR}|(?:\d\d{_FOURTH}|{_FOURTH}00)-02-29)"
_CLOCK: Final = r"(?:[01]\d|2[0-3]):[0-5]\d"
# No leap second: Python's datetime has none.
_LOCAL_TIME: Final = rf"{_CLOCK}:[0-5]\d(?:\.\d{{1,9}})?"
_ZONE: Final = f"(?:Z|[+-]{_CLOCK})"
_HEX: Final = "[0-9a-fA-F]"
_PATH_CHARACTER: Final = rf"(?:[\w.~!$&'()*+,;=@-]|%{_HEX}{{2}})"
_URI_TAIL: Final = rf"(?:\?(?:{_PATH_CHARACTER}|[:/?])*)?(?:#(?:{_PATH_CHARACTER}|[:/?])*)?"
_SEGMENTS: Final = f"(?:/(?:{_PATH_CHARACTER}|:)*)*"
_SCHEME: Final = r"[A-Za-z][A-Za-z\d+.-]*:"
_AUTHORITY: Final = r"//[\w.~-]+(?::\d{1,5})?"
_URI_REFERENCE: Final = (
    rf"(?:(?:{_SCHEME})?(?:{_AUTHORITY}{_SEGMENTS}|/?{_PATH_CHARACTER}+{_SEGMENTS}|/?))" + _URI_TAIL
)

# RFC 3339, appendix A: no unit may be skipped between two that are given.
_TIME_SPAN: Final = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)"
_DATE_SPAN: Final = r"(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)"
_OCTET: Final = r"(?:[1-9]?\d|1\d\d|2[0-4]\d|25[0-5])"
_IPV4: Final = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_WORD: Final = r"[\w!#$%&'*+/=?^`{|}~-]+"
_HOST_CHARACTER: Final = r"[\w.~!$&'()*+,;=-]"


def _domain(inner_length: str) -> str:
    label = rf"[A-Za-z\d](?:[A-Za-z\d-]{inner_length}[A-Za-z\d])?"
    return rf"{label}(?:\.{label})*"


def _ipv6() -> str:
    """Eight groups, or at most seven around a double colon."""
    group = f"{_HEX}{{1,4}}"

    def up_to(count: int) -> str:
        return f"(?:{group}(?::{group}){{0,{count - 1}}})?" if count else ""

    shortened = [f"{up_to(before)}::{up_to(7 - before)}" for before in range(8)]
    return f"(?:{group}(?::{group}){{7}}|{'|'.join(shortened)})"


def _uri() -> str:
    """As in RFC 3986, section 3."""
    name = f"(?:{_HOST_CHARACTER}|%{_HEX}{{2}})"
    host = rf"(?:{name}*|\[(?:{_ipv6()}|v{_HEX}+\.(?:{_HOST_CHARACTER}|:)+)\])"
    authority = rf"//(?:(?:{name}|:)*@)?{host}(?::\d*)?"
    path = f"/?(?:(?:{_PATH_CHARACTER}|:)+{_SEGMENTS})?"
    return f"{_SCHEME}(?:{authority}{_SEGMENTS}|{path}){_URI_TAIL}"


def _regex() -> str:
    """The everyday part of what both JavaScript and Python compile, with groups two deep."""
    escape = r"\\[dDwWsSnrt.*+?^$|(){}\[\]\\/-]"
    members = rf"(?:[A-Za-z\d_ .,:;@#%+*?!=/'\"()]|a-[b-z]|A-[B-Z]|[01]-[1-9]|{escape})+"
    atom = rf"[^\\.*+?^$|(){{}}\[\]\n]|\.|{escape}|\[\^?{members}-?\]"
    repeat = r"(?:[*+?]\??|\{\d{1,3},?\}|\{[01],[1-9]\d?\}|\{[2-9],[1-9]\d\}|\{2,[3-9]\})?"
    body = rf"(?:(?:{atom}){repeat}|[|^$]|\\b)*"
    for _ in range(2):
        body = rf"(?:(?:{atom}|\((?:\?:)?{body}\)){repeat}|[|^$]|\\b)*"
    return body


def _uuid(version: str, variant: str) -> str:
    return f"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-{variant}{_HEX}{{3}}-{_HEX}{{12}}"


FORMAT_PATTERNS: Final = {
    name: f"^{pattern}$"
    for name, pattern in {
        "date": _DATE,
        "time": _LOCAL_TIME + _ZONE,
        "date-time": f"{_DATE}T{_LOCAL_TIME}{_ZONE}",
        "time-local": _LOCAL_TIME,
        "date-time-local": f"{_DATE}T{_LOCAL_TIME}",
        "duration": rf"P(?:{_DATE_SPAN}(?:{_TIME_SPAN})?|{_TIME_SPAN}|\d+W)",
        "email": rf"{_WORD}(?:\.{_WORD})*@(?:{_domain('*')}|\[{_IPV4}\])",
        "hostname": "(?=.{1,253}$)" + _domain("{0,61}"),
        "ipv4": _IPV4,
        "ipv6": _ipv6(),
        "uri": _uri(),
        "uuid": _uuid(_HEX, _HEX),
        **{f"uuid{version}": _uuid(str(version), "[89abAB]") for version in range(1, 9)},
        "byte": r"(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?",
        "json-pointer": "(?:/(?:[^~/]|~[01])*)*",
        "relative-json-pointer": r"(?:0|[1-9]\d*)(?:#|(?:/(?:[^~/]|~[01])*)*)",
        "uri-reference": _URI_REFERENCE,
        "uri-template": rf"(?:[\w!#$&()*+,./:;=?@~-]|%{_HEX}{{2}}|\{{[+#./;?&]?\w+(?:,\w+)*\}})*",
        "regex": _regex(),
    }.items()
}
FORMAT_PATTERNS.update(  # Of the international forms, the ASCII part.
    {
        "idn-email": FORMAT_PATTERNS["email"],
        "idn-hostname": FORMAT_PATTERNS["hostname"],
        "iri": FORMAT_PATTERNS["uri"],
        "iri-reference": FORMAT_PATTERNS["uri-reference"],
    }
)

FORMAT_SIGNS: Final = {
    "date": r"^\d{4}-\d\d-\d\d$",
    "time": r"^\d\d:\d\d",
    "date-time": r"^\d{4}-\d\d-\d\d[Tt ]",
    "duration": "^[+-]?[Pp]",
    "hostname": r"^[\w.-]+$",
    "ipv4": r"^\d+(?:\.\d+){3}$",
    "ipv6": f"^{_HEX}*:{_HEX}*:",
    "uuid": f"^{_HEX}{{8}}-{_HEX}{{4}}-",
    **dict.fromkeys(("email", "idn-email"), "@"),
    **dict.fromkeys(("uri", "iri"), f"^{_SCHEME}"),
}
"""What every string of a format matches, also in the forms that are never generated."""


def is_enforced(name: str) -> bool:
    return name in FORMAT_PATTERNS
