"""Binds the port, loads the model and runs uvicorn."""

import asyncio
import socket
import sys
from collections.abc import Callable, Sequence
from typing import Final

import uvicorn

from tokentrie.checks import check_number, check_text
from tokentrie.errors import InputError
from tokentrie.sdk import SDK
from tokentrie.server.app import create_app
from tokentrie.server.guards import Access, is_outside
from tokentrie.server.models import Tasks

SHUTDOWN_SECONDS: Final = 5
"""For clients that are slow to send or to read."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, sdk: SDK) -> None:
        super().__init__(config)
        self._sdk = sdk

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self._sdk.close)  # so that requests under way end, with a 503
        await super().shutdown(sockets)


def serve(
    sdk_factory: Callable[[], SDK],
    *,
    tasks: Tasks | None = None,
    host: str = "127.0.0.1",
    port: int = 8080,
    api_key: str | None = None,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Runs the OpenAI-compatible server until SIGINT or SIGTERM.

    Args:
        sdk_factory: Makes the SDK, and may be `SDK` itself. It is called once the port is bound.
        host: The address to listen on. Any but a loopback address needs an API key.
        port: The port to listen on, or 0 for any free one.
        tasks, api_key, allowed_hosts: As for `create_app`.

    For example, `serve(SDK, port=8080)` serves the default model at http://127.0.0.1:8080/v1.
    """
    Access(api_key, allowed_hosts)
    with listen(host, port, has_key=api_key is not None) as listener, sdk_factory() as sdk:
        config = uvicorn.Config(
            create_app(sdk, tasks=tasks, api_key=api_key, allowed_hosts=[*allowed_hosts, host]),
            log_level="warning",
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/v1"
        names = ", ".join([sdk.model_name, *(tasks or ())])
        print(f"Serving {names} at {url}", file=sys.stderr, flush=True)
        _Server(config, sdk).run([listener])


def listen(host: str, port: int, *, has_key: bool) -> socket.socket:
    check_number("port", port, 0, 65535, whole=True)
    if not check_text("host", host) or "\0" in host:
        raise InputError("host must be an address or a host name")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if is_outside(str(address[0])) and not has_key:
            raise InputError(f"{host} is not a loopback address, so the server needs an API key")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host} port {port}: {error}") from None
    # asyncio leaves Nagle's algorithm on for this socket's connections, which inherit the option.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
