"""The routes."""

import math
import time
from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tokentrie.checks import check_number
from tokentrie.errors import Error
from tokentrie.sdk import SDK
from tokentrie.server.bodies import MAX_BODY_BYTES
from tokentrie.server.completions import MAX_QUEUE, Completions
from tokentrie.server.failures import error_response
from tokentrie.server.guards import Access, Guard


def create_app(
    sdk: SDK,
    *,
    api_key: str | None = None,
    allowed_hosts: Sequence[str] = (),
    max_queue: int = MAX_QUEUE,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> Starlette:
    """An ASGI app that serves `sdk`, which stays the caller's to close."""
    access = Access(api_key, allowed_hosts)
    check_number("max_queue", max_queue, 0, math.inf, whole=True)
    check_number("max_body_bytes", max_body_bytes, 1, math.inf, whole=True)
    name = sdk.model_path.stem
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "tokentrie"}
    completions = Completions(sdk, name, max_queue, max_body_bytes)

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def list_models(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": [model]})

    async def get_model(request: Request) -> Response:
        if request.path_params["name"] != name:
            raise HTTPException(404, f"the server's only model is {name!r}")
        return JSONResponse(model)

    async def fail(_: Request, error: Exception) -> Response:
        return error_response(error)

    return Starlette(
        routes=[
            Route("/v1/chat/completions", completions, methods=["POST"]),
            Route("/v1/models", list_models),
            Route("/v1/models/{name:path}", get_model),
            Route("/health", health),
        ],
        middleware=[Middleware(Guard, access)],
        exception_handlers={HTTPException: fail, Error: fail, Exception: fail},
    )
