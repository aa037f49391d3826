"""The campaign's command-line options, and the count of injected faults, which fails a run that lacks a kind."""

from collections import Counter, defaultdict

import pytest

from tests.campaign.faults.expected import missing_faults

_FLAGS = {"night_seed": "--seeds", "feed_seed": "--seeds", "process_seed": "--process-seeds"}
_DEFAULT_SEEDS = {"night_seed": "1-8", "feed_seed": "1-4", "process_seed": ""}
"""The seeds that CI runs. Four seeds of feeds go through every event once."""


def pytest_addoption(parser):
    group = parser.getgroup("fault campaign")
    group.addoption("--seeds", help="seeds on the injected clock: 7, or 1-200")
    group.addoption("--process-seeds", help="seeds through real processes: 7, or 1-30")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(FaultCounts())


def pytest_generate_tests(metafunc):
    for name, flag in _FLAGS.items():
        if name in metafunc.fixturenames:
            given = metafunc.config.getoption(flag)
            first, _, last = (_DEFAULT_SEEDS[name] if given is None else given).partition("-")
            seeds = range(int(first), int(last or first) + 1) if first else []
            if given:
                # A file's tests otherwise all go to one process of `--numprocesses`.
                seeds = [pytest.param(seed, marks=pytest.mark.xdist_group(f"seed{seed}")) for seed in seeds]
            metafunc.parametrize(name, seeds)


class FaultCounts:
    """Adds up the seeds' reports, which come to one process however many ran them."""

    def __init__(self):
        self._seeds_run, self._counts = Counter(), defaultdict(Counter)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and (found := dict(report.user_properties).get("fault_counts")):
            form, counts = found
            self._seeds_run[form] += 1
            self._counts[form].update(counts)

    def pytest_sessionfinish(self, session):
        if missing_faults(self._seeds_run, self._counts):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if counts := sum(self._counts.values(), Counter()):
            terminalreporter.section("faults and events that occurred")
            for name, count in sorted(counts.items()):
                terminalreporter.line(f"{count:>8,}  {name}")
        for name in missing_faults(self._seeds_run, self._counts):
            terminalreporter.line(f"FAILED the campaign, because this never occurred: {name}", red=True)
