"""Receives request bodies, within bounds of time and memory."""

import asyncio
from typing import Final

from starlette.exceptions import HTTPException
from starlette.requests import Request

MAX_BODY_BYTES: Final = 8 << 20
MAX_BODY_SECONDS: Final = 60


class Bodies:
    """Unfinished bodies share `budget` bytes. Past it the one that has been silent longest is
    dropped, not the newest, so that stalled clients cannot shut others out.
    """

    def __init__(self, limit: int, budget: int) -> None:
        self._limit, self._room = limit, budget
        self._unfinished: dict[asyncio.Timeout, bytearray] = {}  # longest silent first

    async def read(self, http: Request) -> bytearray:
        # A web page can post other types without asking the server first.
        kind = http.headers.get("content-type", "").partition(";")[0]
        if kind.strip().lower() != "application/json":
            raise HTTPException(415, "the Content-Type must be application/json")
        deadline = asyncio.timeout(MAX_BODY_SECONDS)
        self._unfinished[deadline] = body = bytearray()
        try:
            async with deadline:
                async for part in http.stream():
                    self._append(deadline, part)
        except TimeoutError:
            cause = f"took over {MAX_BODY_SECONDS} s to come"
            if deadline not in self._unfinished:
                cause = "stalled while other requests needed its memory"
            raise HTTPException(408, f"the body {cause}", {"connection": "close"}) from None
        finally:
            self._room += len(self._unfinished.pop(deadline, b""))
        return body

    def _append(self, deadline: asyncio.Timeout, part: bytes) -> None:
        if (body := self._unfinished.get(deadline)) is None:
            raise TimeoutError  # it was dropped just as this part came
        if len(body) + len(part) > self._limit:
            raise HTTPException(413, f"the body is over {self._limit} bytes")
        self._unfinished[deadline] = self._unfinished.pop(deadline)
        body += part
        self._room -= len(part)
        while self._room < 0:
            self._drop(next(other for other, held in self._unfinished.items() if held))

    def _drop(self, deadline: asyncio.Timeout) -> None:
        body = self._unfinished.pop(deadline)
        self._room += len(body)
        body.clear()
        if not deadline.expired():
            deadline.reschedule(0)
