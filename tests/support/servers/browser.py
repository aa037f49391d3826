"""Headless Chromium."""

import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Prefect's UI asks for logos on the internet.
QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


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
