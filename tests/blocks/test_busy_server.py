"""Which of Prefect's clients repeat a call at once."""

from types import SimpleNamespace

import httpx
import pytest
from prefect.client.base import ServerType
from prefect.client.orchestration import PrefectClient
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from blocks import busy_server

ADDRESS = "http://127.0.0.1/api"
BASIC = "Basic bWU6cHc="


@pytest.mark.parametrize(
    ("address", "options", "http", "sent"),
    [
        (ADDRESS, {"auth_string": "me:pw"}, {}, [BASIC] * 2),
        (ADDRESS, {"api_key": "key"}, {}, ["Bearer key"] * 2),
        ("http://me:pw@127.0.0.1/api", {}, {}, [BASIC]),
        (ADDRESS, {}, {"auth": ("me", "pw")}, [BASIC]),
        (ADDRESS, {"api_key": "key", "server_type": ServerType.CLOUD}, {}, ["Bearer key"]),
    ],
)
async def test_every_try_has_the_login_and_cloud_gets_no_quick_one(monkeypatch, address, options, http, sent):
    seen = []

    def answer(request):
        seen.append(request.headers.get("Authorization"))
        return httpx.Response(503 if len(seen) == 1 else 200)

    client = PrefectClient(
        address, httpx_settings={"transport": httpx.MockTransport(answer), **http}, **options
    )
    monkeypatch.setattr(busy_server, "get_client", lambda: client)

    busy_server.retry_quickly_when_busy()
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
        await client.api_healthcheck()

    assert seen == sent


def test_a_client_that_prefect_has_rearranged_is_left_alone(monkeypatch):
    client = SimpleNamespace(api_url=httpx.URL(ADDRESS))
    monkeypatch.setattr(busy_server, "get_client", lambda: client)

    busy_server.retry_quickly_when_busy()

    assert vars(client) == {"api_url": ADDRESS}
