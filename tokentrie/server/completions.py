"""`/v1/chat/completions`: queues a request, answers it, and stops if the client leaves."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Final

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from tokentrie.errors import Error
from tokentrie.events import Reasoning, Text
from tokentrie.result import Result
from tokentrie.sdk import SDK
from tokentrie.server.bodies import Bodies
from tokentrie.server.chat_request import ChatRequest, read_request
from tokentrie.server.failures import describe
from tokentrie.server.replies import Reply, server_event
from tokentrie.server.worker import Worker

MAX_QUEUE: Final = 64

_CHUNK_SECONDS: Final = 0.05
"""Text is gathered for this long: each chunk takes a core from ggml, whose threads all wait."""
_STREAM_HEADERS: Final = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
]


class Completions:
    def __init__(
        self, sdk: SDK, worker: Worker, model: str, max_queue: int, max_body_bytes: int
    ) -> None:
        self._sdk, self._worker, self._model = sdk, worker, model
        self._max_queue, self._admitted = max_queue, 0
        self._bodies = Bodies(max_body_bytes, budget=(max_queue + 1) * max_body_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        with contextlib.suppress(ClientDisconnect):
            body = await self._bodies.read(http)  # only a whole request takes a place in the queue
            if self._admitted > self._max_queue:  # one of them has the model
                raise HTTPException(429, "too many requests are waiting", {"retry-after": "1"})
            self._admitted += 1
            try:
                await self._serve(http, body, send)
            finally:
                self._admitted -= 1

    async def _serve(self, http: Request, sent: bytearray, send: Send) -> None:
        request = read_request(sent, http.headers.get("x-eliza-span-samplers"))
        sent.clear()  # it is not needed while the request waits
        reply, cancel = Reply(request, self._model), threading.Event()
        ready, loop = asyncio.Event(), asyncio.get_running_loop()
        written: deque[Text | Reasoning] = deque()

        def run() -> Result:
            options: dict[str, Any] = request.options | {"cancel": cancel}
            options |= request.guidance.options(self._sdk, options)
            if not request.stream:
                return self._sdk.generate(request.messages, **options)
            return self._stream(
                request, options, written, lambda: loop.call_soon_threadsafe(ready.set)
            )

        job = asyncio.wrap_future(self._worker.submit(run))
        gone = asyncio.ensure_future(http.receive())  # after the body, only a disconnect can come
        job.add_done_callback(lambda _: ready.set())
        gone.add_done_callback(lambda _: ready.set())

        async def progress() -> None:
            await ready.wait()
            ready.clear()
            if gone.done():
                raise ClientDisconnect

        try:
            await progress()
            # The status waits for the first text, so that most errors get their own.
            if not request.stream or (job.done() and job.exception()):
                return await JSONResponse(reply.whole(job.result()))(http.scope, http.receive, send)
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            body = reply.opening()
            while True:
                more = not job.done()
                body += reply.pieces([written.popleft() for _ in range(len(written))])
                body += b"" if more else _ending(reply, job)
                await send({"type": "http.response.body", "body": body, "more_body": more})
                if not more:
                    return None
                body = b""
                await progress()
        finally:
            cancel.set()
            job.cancel()
            gone.cancel()

    def _stream(
        self,
        request: ChatRequest,
        options: dict[str, Any],
        written: deque[Text | Reasoning],
        wake: Callable[[], object],
    ) -> Result:
        due = 0.0
        for event in self._sdk.stream(request.messages, **options):
            if isinstance(event, Text | Reasoning):
                written.append(event)
                if (now := time.monotonic()) >= due:
                    due = now + _CHUNK_SECONDS
                    wake()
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
