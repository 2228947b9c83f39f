"""The routes."""

import math
from collections.abc import Sequence
from typing import Final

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
from tokentrie.server.chat import Chat
from tokentrie.server.completions import Completion
from tokentrie.server.endpoint import MAX_QUEUE, Endpoint, Queue
from tokentrie.server.failures import error_response
from tokentrie.server.guards import Access, Guard
from tokentrie.server.models import Models, Tasks
from tokentrie.server.responses import Responses

_SUPPORTED: Final = (
    "the server has POST /v1/chat/completions, /v1/responses and /v1/completions and "
    "GET /v1/models, each also without /v1, and GET /health"
)


def create_app(
    sdk: SDK,
    *,
    tasks: Tasks | None = None,
    api_key: str | None = None,
    allowed_hosts: Sequence[str] = (),
    max_queue: int = MAX_QUEUE,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> Starlette:
    """Returns an OpenAI-compatible ASGI app, for a server of your own.

    Args:
        sdk: The model to serve. It stays yours to close.
        tasks: Tasks or their files, by the name that a request gives as its `model`.
        api_key: If set, requests must carry it as a bearer token.
        allowed_hosts: Names to accept in the Host header, besides localhost.
        max_queue: How many requests may be open beside the first. Further ones get a 429.
        max_body_bytes: The size limit of a request's body.

    >>> app = create_app(sdk, api_key="secret")
    >>> "/v1/chat/completions" in [route.path for route in app.routes]
    True
    """
    access = Access(api_key, allowed_hosts)
    check_number("max_queue", max_queue, 0, math.inf, whole=True)
    check_number("max_body_bytes", max_body_bytes, 1, math.inf, whole=True)
    models, queue = Models(sdk, tasks), Queue(max_queue, max_body_bytes)

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def list_models(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": models.cards()})

    async def get_model(request: Request) -> Response:
        return JSONResponse(models.card(request.path_params["name"]))

    async def fail(_: Request, error: Exception) -> Response:
        return error_response(error)

    async def no_route(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        message = f"{request.method} {request.scope['path']!r:.80} is not supported; {_SUPPORTED}"
        return error_response(HTTPException(error.status_code, message, error.headers))

    routes = [Route("/health", health)]
    for root in ("/v1", ""):
        routes += [
            Route(f"{root}/chat/completions", Endpoint(Chat, models, queue), methods=["POST"]),
            Route(f"{root}/responses", Endpoint(Responses, models, queue), methods=["POST"]),
            Route(f"{root}/completions", Endpoint(Completion, models, queue), methods=["POST"]),
            Route(f"{root}/models", list_models),
            Route(f"{root}/models/{{name:path}}", get_model),
        ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, access)],
        exception_handlers={
            **dict.fromkeys((404, 405), no_route),
            **dict.fromkeys((HTTPException, Error, Exception), fail),
        },
    )
