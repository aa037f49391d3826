"""What a command says when a call to the Prefect server fails."""

import httpx
import pytest

from deployments.server.errors import unavailable_error


@pytest.mark.parametrize(
    ("address", "status", "fix"),
    [
        ("http://127.0.0.1:4200", 404, "such as http://127.0.0.1:4200/api"),
        ("127.0.0.1:4200/api", None, "such as http://127.0.0.1:4200/api"),
        ("http://127.0.0.1:4200/api", 401, "PREFECT_API_AUTH_STRING"),
        ("http://127.0.0.1:4200/api", None, "Check that it is running"),
        ("http://me:hunter2@127.0.0.1:4200/api?key=hunter2", None, "at http://127.0.0.1:4200/api does"),
        ("me:hunter2/@127.0.0.1:4200/api", None, "at 127.0.0.1:4200/api does"),
        ("http://me:hunter2?@127.0.0.1:4200/api", None, "at PREFECT_API_URL does"),
    ],
)
def test_each_failure_gets_its_own_fix_and_is_not_quoted(monkeypatch, address, status, fix):
    monkeypatch.setenv("PREFECT_API_URL", address)
    error = httpx.ConnectError("hunter2")
    if status:
        request = httpx.Request("GET", f"{address}/hello")
        error = httpx.HTTPStatusError("hunter2", request=request, response=httpx.Response(status))

    message = str(unavailable_error(error))

    assert fix in message and "hunter2" not in message
