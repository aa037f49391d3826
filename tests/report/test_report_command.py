import pytest

from sellerflow.core.clock import Clock


@pytest.fixture
def clock():
    return Clock()


def test_a_fresh_install_gets_a_page_that_says_what_to_run_and_exits_as_status_does(shop, sellerflow):
    sellerflow.write_settings(shop.values)
    page = sellerflow.folder / "sellerflow-report.html"

    stale = sellerflow("report", PYTHONPROFILEIMPORTTIME="1")

    assert (stale.returncode, str(page) in stale.stdout) == (1, True)
    assert "| deployments.cli" in stale.stderr and " prefect\n" not in stale.stderr
    assert "No ad report has been pulled yet. Run <code>sellerflow nightly</code>" in page.read_text()
    del shop.values["accounts"]["eu"]["ads"]
    sellerflow.write_settings(shop.values)
    assert sellerflow("report").returncode == 0
    assert "Nothing is stale" in page.read_text()


@pytest.mark.parametrize(
    ("out", "cause"), [("sellerflow.toml", "left alone"), ("no/such.html", "No such file")]
)
def test_a_wrong_out_is_refused_and_nothing_is_lost(shop, sellerflow, out, cause):
    sellerflow.write_settings(shop.values)

    result = sellerflow("report", "--out", out)

    assert (result.returncode, cause in result.stderr) == (2, True)
    assert "[accounts.eu]" in (sellerflow.folder / "sellerflow.toml").read_text()
