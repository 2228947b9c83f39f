"""The core of every route that generates: admits a request, replies, and stops if it is dropped."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Final, TypeAlias

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tokentrie.errors import Error
from tokentrie.events import CallStart, Text
from tokentrie.result import Result
from tokentrie.server.answering import Answerer
from tokentrie.server.bodies import Bodies
from tokentrie.server.failures import describe
from tokentrie.server.fields import Fields
from tokentrie.server.models import Models
from tokentrie.server.replies import Delta, Exchange

MAX_QUEUE: Final = 64

_CHUNK_SECONDS: Final = 0.05
"""Text is gathered for this long: each chunk takes a core from ggml, whose threads all wait."""
_STREAM_HEADERS: Final = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
]

_Written: TypeAlias = list[tuple[int, Delta]]


class Queue:
    """The places that all routes share."""

    def __init__(self, max_queue: int, max_body_bytes: int) -> None:
        self.bodies = Bodies(max_body_bytes, budget=(max_queue + 1) * max_body_bytes)
        self._free = max_queue + 1

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        if not self._free:
            raise HTTPException(429, "too many requests are waiting", {"retry-after": "1"})
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


@dataclass(frozen=True, slots=True)
class Endpoint:
    read: Callable[[Fields, str], Exchange]
    """Given a request's fields and the name of the model that will answer."""
    models: Models
    queue: Queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        with contextlib.suppress(ClientDisconnect):
            body = await self.queue.bodies.read(http)  # only a whole request takes a place
            with self.queue.place():
                fields = Fields.parse(body)
                body.clear()  # it is not needed while the request waits
                if (samplers := http.headers.get("x-eliza-span-samplers")) is not None:
                    fields.left.setdefault("eliza_span_samplers", samplers)
                name, answerer = self.models.choose(fields.pop("model"))
                await _reply(http, send, self.read(fields, name), answerer)


async def _reply(http: Request, send: Send, exchange: Exchange, answerer: Answerer) -> None:
    ready, written = asyncio.Event(), _Written()

    def on_text(index: int, event: Delta) -> None:
        written.append((index, event))
        ready.set()

    job = asyncio.ensure_future(answerer.answers(exchange.question, on_text))
    gone = asyncio.ensure_future(http.receive())  # after the body, only a disconnect can come
    job.add_done_callback(lambda _: ready.set())
    gone.add_done_callback(lambda _: job.cancel())
    try:
        await ready.wait()  # the status waits for the first text, so that errors get their own
        if gone.done():
            return None
        if not exchange.question.stream or (job.done() and job.exception()):
            # ASCII, because a reply may repeat a field that holds a lone surrogate.
            whole = Response(
                json.dumps(exchange.whole(job.result())), media_type="application/json"
            )
            return await whole(http.scope, http.receive, send)
        await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        body, more = exchange.opening(), True
        while more and not gone.done():
            more = not job.done()
            body += b"".join(exchange.piece(*each) for each in _gathered(written))
            body += b"" if more else _ending(exchange, job)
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


def _gathered(written: _Written) -> Iterator[tuple[int, Delta]]:
    """Joins each answer's neighbouring pieces of one kind."""
    by_answer = sorted(written, key=lambda each: each[0])
    for (index, kind), group in groupby(by_answer, lambda each: (each[0], type(each[1]))):
        run: list[Any] = [event for _, event in group]
        if kind is CallStart:
            yield from ((index, event) for event in run)
            continue
        joined = replace(run[0], text="".join(event.text for event in run))
        if kind is Text:
            joined = replace(joined, logprobs=tuple(each for e in run for each in e.logprobs))
        yield index, joined


def _ending(exchange: Exchange, job: asyncio.Future[list[Result]]) -> bytes:
    """A failed stream ends with an error event, and nothing that tells of success."""
    try:
        return exchange.ending(job.result())
    except Exception as error:
        if not isinstance(error, Error):
            logging.getLogger(__name__).exception("a stream failed")
        return exchange.failure(describe(error)[1])
