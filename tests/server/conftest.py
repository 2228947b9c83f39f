import contextlib
import threading

import httpx
import openai
import pytest
import uvicorn

from tokentrie.server import create_app
from tokentrie.server.listener import listen

CHAT = "/v1/chat/completions"


def ask(text):
    return [{"role": "user", "content": text}]


@contextlib.contextmanager
def running(sdk, **options):
    """An HTTP client of a real server on a free loopback port."""
    server = uvicorn.Server(uvicorn.Config(create_app(sdk, **options), log_config=None, ws="none"))
    with listen("127.0.0.1", 0, has_key=False) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield http
        finally:
            server.should_exit = True
            thread.join(30)


def official_client(http, api_key="unused"):
    """It checks every reply against the package's types."""
    return openai.OpenAI(
        base_url=str(http.base_url.join("/v1")),
        api_key=api_key,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    )


@pytest.fixture(scope="package")
def http(sdk):
    with running(sdk) as http:
        yield http


@pytest.fixture(scope="package")
def client(http):
    with official_client(http) as client:
        yield client
