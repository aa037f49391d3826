import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from sellerflow.errors import WarehouseError
from sellerflow.warehouse.private import PrivatePostgres
from sellerflow.warehouse.programs import find_programs
from tests.support.commands import wait_until
from tests.support.services import query


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("name", ["home", "a \"b\" $c, 'é' " + "x" * 100])
@pytest.mark.slow
def test_the_cluster_is_private_and_keeps_its_data_across_a_restart_and_a_crash(tmp_path, name):
    tmp_path.chmod(0o700)
    server = PrivatePostgres(tmp_path / name)
    try:
        with ThreadPoolExecutor() as threads:
            (url,) = set(threads.map(lambda _: server.start(), range(3)))
        query(url, "CREATE TABLE kept AS SELECT 7 AS n")
        assert query(url, "SHOW listen_addresses") == [("",)]
        server.stop()
        assert not server.is_running()

        assert query(server.start(), "SELECT n FROM kept") == [(7,)]
        assert (mode(tmp_path), mode(tmp_path / name), mode(tmp_path / name / "postgres")) == (0o700,) * 3

        query(url, "INSERT INTO kept VALUES (8)")
        lock_file = server.data / "postmaster.pid"
        os.kill(int(lock_file.read_text().split()[0]), signal.SIGQUIT)
        wait_until(lambda: not lock_file.exists())

        assert query(server.start(), "SELECT n FROM kept") == [(7,), (8,)]
    finally:
        server.stop()


def test_a_folder_that_others_can_enter_is_refused_and_left_as_it_is(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres").chmod(0o755)

    with pytest.raises(WarehouseError, match="chmod 700"):
        PrivatePostgres(tmp_path).start()

    assert mode(tmp_path / "postgres") == 0o755


@pytest.mark.parametrize(("variable", "below"), [("PATH", "bin"), ("CONDA_PREFIX", "")])
def test_programs_are_found_on_the_path_and_in_a_conda_environment(monkeypatch, variable, below):
    # The user that runs Postgres for root cannot enter tmp_path.
    with TemporaryDirectory() as name:
        prefix = Path(name).resolve()
        (prefix / "bin").mkdir()
        for program in ("postgres", "initdb", "pg_ctl"):
            (prefix / "bin" / program).write_text("#!/bin/sh\necho 'postgres (PostgreSQL) 99.1'\n")
        for path in (prefix, *prefix.rglob("*")):
            path.chmod(0o755)
        monkeypatch.setenv(variable, str(prefix / below))

        assert find_programs(99).folder == prefix / "bin"


def test_missing_programs_give_the_install_command():
    with pytest.raises(WarehouseError, match="apt-get install postgresql-99"):
        find_programs(99)
