import pytest
from bs4 import BeautifulSoup

from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page


@pytest.fixture
def page_of():
    """The parsed health page of a shop."""

    async def page_of_(shop):
        async with shop.runtime() as runtime:
            return BeautifulSoup(render_page(await read_report(runtime)), "html.parser").find(id="health")

    return page_of_
