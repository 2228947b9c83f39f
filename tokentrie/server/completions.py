"""`/v1/chat/completions`: answers a request, and stops if the client leaves."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
import threading
from collections.abc import Callable
from typing import Final

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from tokentrie.errors import Error
from tokentrie.result import Result
from tokentrie.sdk import SDK
from tokentrie.server.bodies import Bodies
from tokentrie.server.chat_request import ChatRequest, read_request
from tokentrie.server.failures import describe
from tokentrie.server.replies import Delta, Reply, server_event

MAX_QUEUE: Final = 64

_CHUNK_SECONDS: Final = 0.05
"""Text is gathered for this long: each chunk takes a core from ggml, whose threads all wait."""
_STREAM_HEADERS: Final = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
]


class Completions:
    def __init__(self, sdk: SDK, model: str, max_queue: int, max_body_bytes: int) -> None:
        self._sdk, self._model = sdk, model
        self._max_queue, self._admitted = max_queue, 0
        self._bodies = Bodies(max_body_bytes, budget=(max_queue + 1) * max_body_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        with contextlib.suppress(ClientDisconnect):
            body = await self._bodies.read(http)  # only a whole request takes a place in the queue
            if self._admitted > self._max_queue:
                raise HTTPException(429, "too many requests are waiting", {"retry-after": "1"})
            self._admitted += 1
            try:
                await self._serve(http, body, send)
            finally:
                self._admitted -= 1

    async def _serve(self, http: Request, sent: bytearray, send: Send) -> None:
        request = read_request(sent, http.headers.get("x-eliza-span-samplers"))
        sent.clear()  # it is not needed while the request waits
        reply, ready = Reply(request, self._model), asyncio.Event()
        written: list[Delta] = []

        def on_text(event: Delta) -> None:
            written.append(event)
            ready.set()

        job = asyncio.ensure_future(self._answer(request, on_text))
        gone = asyncio.ensure_future(http.receive())  # after the body, only a disconnect can come
        job.add_done_callback(lambda _: ready.set())
        gone.add_done_callback(lambda _: job.cancel())
        try:
            await ready.wait()  # the status waits for the first text, so that errors get their own
            if gone.done():
                return None
            if not request.stream or (job.done() and job.exception()):
                return await JSONResponse(reply.whole(job.result()))(http.scope, http.receive, send)
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            body, more = reply.opening(), True
            while more and not gone.done():
                more = not job.done()
                body += reply.pieces(written) + (b"" if more else _ending(reply, job))
                written.clear()
                ready.clear()
                await send({"type": "http.response.body", "body": body, "more_body": more})
                body = b""
                if more:
                    await asyncio.wait([job], timeout=_CHUNK_SECONDS)
                    await ready.wait()
        finally:
            job.cancel()
            gone.cancel()

    async def _answer(self, request: ChatRequest, on_text: Callable[[Delta], None]) -> Result:
        sdk, options = self._sdk, request.options
        if not request.eliza.is_empty:
            left = threading.Event()
            try:
                compile = functools.partial(sdk.compile, cancel=left)
                options |= await asyncio.to_thread(request.eliza.options, compile, options)
            finally:
                left.set()
        if not request.stream:
            return await sdk.agenerate(request.messages, **options)
        async for event in sdk.astream(request.messages, **options):
            if isinstance(event, Delta):
                on_text(event)
        assert isinstance(event, Result)
        return event


def _ending(reply: Reply, job: asyncio.Future[Result]) -> bytes:
    """A failed stream ends with an error event, and neither a finish reason nor `[DONE]`."""
    try:
        return reply.ending(job.result())
    except Exception as error:
        if not isinstance(error, Error):
            logging.getLogger(__name__).exception("a stream failed")
        return server_event(describe(error)[1])
