import gzip
import logging
import socket
import zlib

import httpx
import pytest

from sellerflow.sandbox import Sandbox


def test_a_throttle_hits_only_the_calls_it_names_until_removed(caller):
    fault = caller.amazon.faults.add("create_report", "throttle", marketplace="GB", product="SB")
    refused = caller.create(reportTypeId="sbCampaigns")
    assert (refused.status_code, refused.headers.get("retry-after")) == (429, None)
    assert caller.create().status_code == caller.create("DE", reportTypeId="sbCampaigns").status_code == 200
    caller.amazon.faults.remove(fault)
    assert caller.create(reportTypeId="sbCampaigns").status_code == 200
    assert caller.amazon.count("create_report", 429, account="eu", product="SB") == 1


def test_the_oldest_fault_goes_first_and_each_runs_out(caller):
    caller.amazon.faults.add("*", "throttle", times=1, retry_after=7)
    caller.amazon.faults.add("token", "error", times=1, status=503, body={"message": "later"})
    assert caller.token().headers["retry-after"] == "7"
    second = caller.token()
    assert (second.status_code, second.json()) == (503, {"message": "later"})
    assert caller.token().status_code == 200


@pytest.mark.parametrize(("kind", "reports", "status"), [("drop", 0, 0), ("lose_answer", 1, 200)])
def test_a_broken_connection_is_silent_and_may_hide_work_done(caller, caplog, capfd, kind, reports, status):
    caplog.set_level(logging.DEBUG, "uvicorn")
    caller.amazon.faults.add("create_report", kind, times=1)
    with pytest.raises(httpx.TransportError):
        caller.create()
    assert len(caller.amazon.ads.reports) == reports
    assert caller.amazon.calls[-1].status == status
    assert caller.create().status_code == (425 if reports else 200)
    assert not [record for record in caplog.records if record.name.startswith(("uvicorn", "asyncio"))]
    assert capfd.readouterr() == ("", "")


def test_a_download_can_be_cut_off_or_damaged(caller):
    url = caller.link()
    whole = caller.http.get(url).content
    caller.amazon.faults.add("download", "truncate", times=1, product="SP")
    with pytest.raises(httpx.RemoteProtocolError, match="complete message body"):
        caller.http.get(url)
    caller.amazon.faults.add("download", "corrupt", times=1)
    damaged = caller.http.get(url).content
    assert len(damaged) == len(whole)
    with pytest.raises((gzip.BadGzipFile, zlib.error, EOFError)):
        gzip.decompress(damaged)
    assert caller.http.get(url).content == whole


def test_random_faults_repeat_with_the_seed(caller):
    def statuses(seed):
        with Sandbox(seed=seed) as amazon:
            amazon.faults.add("token", "error", probability=0.5)
            url = amazon.settings()["accounts"]["eu"]["ads"]["token_url"]
            return [caller.http.post(url).status_code for _ in range(20)]

    assert statuses(1) == statuses(1) != statuses(2)


def test_a_misspelt_fault_is_refused(caller):
    with pytest.raises(ValueError, match="create_report"):
        caller.amazon.faults.add("create", "drop")
    with pytest.raises(ValueError, match="lose_answer"):
        caller.amazon.faults.add("token", "lose")


def test_a_broken_hook_is_raised_when_the_sandbox_stops(caller):
    caller.amazon = Sandbox(now=lambda: caller.now)
    caller.amazon.ads.edit_rows = lambda report, rows: 1 / 0
    with pytest.raises(RuntimeError, match="hooks") as raised, caller.amazon:
        caller.create()
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_stopping_closes_idle_connections_and_frees_the_port(caller):
    with Sandbox() as amazon:
        url = httpx.URL(amazon.url)
        idle = socket.create_connection((url.host, url.port), timeout=5)
        assert caller.http.get(url).status_code == 404
    with idle:
        assert idle.recv(1) == b""
    with Sandbox(port=url.port) as again:
        assert again.url == url
