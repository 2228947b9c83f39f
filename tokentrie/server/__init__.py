"""An OpenAI-compatible HTTP server. It needs the `server` extra."""

from tokentrie.errors import MissingDependencyError

try:
    from tokentrie.server.app import create_app
    from tokentrie.server.listener import serve
except ModuleNotFoundError as error:
    raise MissingDependencyError(
        f"the server needs {error.name}: pip install starlette uvicorn"
    ) from error

__all__ = ["create_app", "serve"]
