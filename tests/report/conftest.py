import shutil
from contextlib import asynccontextmanager

import pytest
from bs4 import BeautifulSoup
from playwright.async_api import async_playwright

from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def page_of():
    """The parsed page of a shop."""

    async def page_of_(shop):
        async with shop.runtime() as runtime:
            return BeautifulSoup(render_page(await read_report(runtime)), "html.parser")

    return page_of_


@pytest.fixture
def open_browser():
    """Open it after the simulation: the simulated clock stands still while Playwright waits on its pipe."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")

    @asynccontextmanager
    async def open_():
        async with (
            async_playwright() as playwright,
            await playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser,
        ):
            yield browser

    return open_
