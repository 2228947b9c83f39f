"""Who may call the server."""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Sequence
from typing import Final

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from tokentrie.errors import InputError
from tokentrie.server.failures import error_response

_NAME: Final = re.compile(r"[a-z0-9_.-]+")
_HOST_HEADER: Final = re.compile(rf"(?:({_NAME.pattern})|\[([0-9a-f:.]+)\])(?::[0-9]*)?")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_outside(host: str) -> bool:
    """Whether `host` is an IP address other than a loopback one."""
    address = _address(host)
    return address is not None and not address.is_loopback


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()  # of one length, so that none is given away


class Access:
    def __init__(self, api_key: str | None, allowed_hosts: Sequence[str]) -> None:
        if api_key is not None and not (
            isinstance(api_key, str) and re.fullmatch("[!-~]+", api_key)
        ):
            raise InputError("api_key must be printable ASCII without spaces, and not empty")
        if not isinstance(allowed_hosts, list | tuple) or not all(
            isinstance(name, str) and (_NAME.fullmatch(name.lower()) or _address(name))
            for name in allowed_hosts
        ):
            raise InputError("allowed_hosts must list host names, without scheme, port or wildcard")
        self._key = None if api_key is None else _digest(api_key)
        self._names = {"localhost", *map(str.lower, allowed_hosts)}

    def check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        if not self._knows(headers.get("host", "").lower()):
            raise HTTPException(403, "the Host header is not one of the server's allowed hosts")
        if "origin" in headers:  # the server has no pages, so every origin is another one
            raise HTTPException(403, "calls from web pages are not allowed")
        if self._key is None:
            if is_outside((scope.get("server") or [""])[0]):
                raise HTTPException(403, "without an API key the server answers on loopback only")
        elif scope["path"] != "/health":
            scheme, _, key = headers.get("authorization", "").partition(" ")
            if not hmac.compare_digest(_digest(key), self._key) or scheme.lower() != "bearer":
                challenge = {"www-authenticate": "Bearer"}
                raise HTTPException(401, "the API key is missing or wrong", challenge)

    def _knows(self, header: str) -> bool:
        """DNS rebinding needs a name, so any address will do where a key guards the server."""
        found = _HOST_HEADER.fullmatch(header)
        host = found[1] or found[2] if found else ""
        if host in self._names:
            return True
        address = _address(host)
        return address is not None and (address.is_loopback or self._key is not None)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                self._access.check(scope)
            except HTTPException as refusal:
                app = error_response(refusal)
        await app(scope, receive, send)
