"""Which tests each tier leaves out, and how the tests are spread over processes."""

import pytest

_SLOW_FIXTURES = {"sellerflow", "shared_prefect", "prefect_database", "open_browser"}
# These files take longest. They start first, so that no process is still on one when the others have finished.
_FIRST = (
    *("test_releases", "test_one_machine", "test_deployed", "test_campaign"),
    *(
        "test_rename_on_server",
        "test_failure_alerts",
        "test_worker_signals",
        "test_silence_alerts",
        "test_up",
    ),
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")
    parser.addoption("--all", action="store_true", help="add the tests that only a release must pass")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        # A file runs in one process, so that its module fixtures are built once.
        item.add_marker(pytest.mark.xdist_group(item.path.stem))
    for marker, is_left_out in (
        ("slow", config.getoption("--quick")),
        ("release", not config.getoption("--all")),
    ):
        if is_left_out:
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@pytest.hookimpl(trylast=True, specname="pytest_collection_modifyitems")
def pytest_order_files(items):
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    heavy_files = slow_files | {item.path for item in items if "postgres" in item.fixturenames}
    items.sort(
        key=lambda item: (
            _FIRST.index(item.path.stem)
            if item.path.stem in _FIRST
            else len(_FIRST) + (item.path not in slow_files) + (item.path not in heavy_files)
        )
    )
