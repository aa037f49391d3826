"""What the command says before any flow starts."""

import re

import pytest

from sellerflow.warehouse.private import PrivatePostgres
from tests.support.servers.ports import free_port


@pytest.fixture(autouse=True)
def _settings(sellerflow, shop):
    sellerflow.write_settings(shop.values)


def test_bad_settings_exit_2_with_one_line_that_names_the_key(sellerflow):
    result = sellerflow("nightly", SELLERFLOW_ADS__RETRIES="many")

    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: ads.retries: ")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--start", "2026-11-02"], "give both"),
        (["--start", "2026-11-02", "--end", "2026-11-01"], "is after the end date"),
        (["--start", "02/11/2026", "--end", "2026-11-03"], "YYYY-MM-DD"),
    ],
)
def test_bad_dates_exit_2(sellerflow, arguments, message):
    result = sellerflow("backfill", *arguments)

    assert result.returncode == 2
    assert message in result.stderr


def test_a_traceback_is_shown_only_when_verbose(sellerflow):
    down = {"SELLERFLOW_DATABASE_URL": f"postgresql://127.0.0.1:{free_port()}/db"}

    quiet, verbose = sellerflow("nightly", **down), sellerflow("status", "--verbose", **down)

    assert (quiet.returncode, verbose.returncode) == (1, 1)
    assert quiet.stderr.startswith("error: the database is not available")
    assert "Traceback" in verbose.stderr


@pytest.mark.parametrize("command", ["--help", "status"])
def test_quick_commands_do_not_import_prefect(sellerflow, command):
    imported = sellerflow.cold(command, PYTHONPROFILEIMPORTTIME="1").stderr

    assert "| deployments.cli" in imported
    for module in ("prefect", "httpx", "bs4", "redis", "pyarrow"):
        assert f" {module}\n" not in imported
    if command == "--help":
        assert " asyncio\n" not in imported and " rich.table\n" not in imported


def test_a_name_that_the_locale_cannot_encode_ends_no_command(sellerflow):
    result = sellerflow.cold("report", "--out", "küche.html", PYTHONIOENCODING="ascii")

    assert (result.stderr, result.stdout.endswith("k\\xfcche.html\n")) == ("", True)


def test_the_sandbox_command_writes_settings_that_work_and_keeps_a_users_file(sellerflow):
    assert sellerflow("sandbox", "--out", "sellerflow.toml").returncode == 2
    file, postgres = (
        sellerflow.folder / "sandbox.toml",
        PrivatePostgres(sellerflow.folder / "sandbox-home/seed-1"),
    )

    with sellerflow.start("sandbox") as sandbox:
        said = "".join(sandbox.stdout.readline() for _ in range(5))
        result = sellerflow("status", SELLERFLOW_CONFIG=str(file), SELLERFLOW_HOME="")

    assert re.search(f"unset .*SELLERFLOW_HOME .*\n  export SELLERFLOW_CONFIG={re.escape(str(file))}\n", said)
    assert result.returncode == 1 and "never loaded" in result.stdout.lower()
    assert file.stat().st_mode & 0o777 == 0o600
    assert postgres.exists() and not postgres.is_running()
