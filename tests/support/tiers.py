"""Which tests the quick tier leaves out, and how the tests are spread over processes."""

import pytest

_SLOW_FIXTURES = {"sellerflow", "shared_prefect", "open_browser"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        # A file runs in one process, so that its module fixtures are built once.
        item.add_marker(pytest.mark.xdist_group(item.path.stem))
