"""The campaign's command-line options, and the count of injected faults in pytest's summary."""

from collections import Counter

_FLAGS = {"night_seed": "--seeds", "feed_seed": "--seeds", "process_seed": "--process-seeds"}
_DEFAULT_SEEDS = {"night_seed": "1-8", "feed_seed": "1-4", "process_seed": ""}
"""The seeds that CI runs. Four seeds of feeds go through every event once."""


def pytest_addoption(parser):
    group = parser.getgroup("fault campaign")
    group.addoption("--seeds", help="seeds on the injected clock: 7, or 1-200")
    group.addoption("--process-seeds", help="seeds through real processes: 7, or 1-30")


def seeds(config, name):
    given = config.getoption(_FLAGS[name])
    first, _, last = (_DEFAULT_SEEDS[name] if given is None else given).partition("-")
    return range(int(first), int(last or first) + 1) if first else range(0)


def pytest_generate_tests(metafunc):
    for name in _FLAGS:
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, seeds(metafunc.config, name))


def pytest_terminal_summary(terminalreporter):
    counts = Counter()
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            for name, value in report.user_properties:
                if name == "fault_counts":
                    counts.update(value)
    if counts:
        terminalreporter.section("faults and events that occurred")
        for name, count in sorted(counts.items()):
            terminalreporter.line(f"{count:>8,}  {name}")
