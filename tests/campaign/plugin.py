"""The campaign's flags, and its closing count of the faults that struck."""

from collections import Counter

QUICK_SEEDS = "1-8"


def pytest_addoption(parser):
    group = parser.getgroup("fault campaign")
    group.addoption("--seeds", default=QUICK_SEEDS, help="seeds on the injected clock: 7, or 1-200")
    group.addoption("--process-seeds", default="", help="seeds through real processes: 7, or 1-30")


def seeds(config, flag):
    first, _, last = config.getoption(flag).partition("-")
    return range(int(first), int(last or first) + 1) if first else range(0)


def pytest_generate_tests(metafunc):
    for name, flag in (("clock_seed", "--seeds"), ("process_seed", "--process-seeds")):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, seeds(metafunc.config, flag))


def pytest_terminal_summary(terminalreporter):
    struck = Counter()
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            struck.update(dict(report.user_properties).get("struck", {}))
    if struck:
        terminalreporter.section("faults that struck")
        for name, count in sorted(struck.items()):
            terminalreporter.line(f"{count:>8,}  {name}")
