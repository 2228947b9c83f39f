"""`pytest -m granite tests/clients` runs these, with the `clients` extra installed."""

import os

import pytest

from tests.server.conftest import running

# Before the clients are imported. Nothing may leave this machine.
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(scope="package", autouse=True)
def _server(granite):
    """The clients are told its address, and nothing else."""
    with running(granite) as http, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", str(http.base_url.join("/v1")))
        patch.setenv("OPENAI_API_KEY", "unused")
        patch.delenv("OPENAI_API_BASE", raising=False)  # LangChain would prefer it
        yield
