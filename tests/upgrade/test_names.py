"""Each release's public names are still there."""

from functools import cache
from pathlib import Path

import pytest

from tests.support.services import create_database
from tests.upgrade.installations import FIRST, RELEASES, TODAY, install
from tests.upgrade.names import breaks

pytestmark = pytest.mark.slow
KINDS = {"command", "flow", "python", "setting", "file", "table", "deployment", "block"}


@pytest.fixture(scope="module")
def inspect(tmp_path_factory, postgres):
    """An installation's names. Its flows and Python names are those that any release's page promises."""
    folder = tmp_path_factory.mktemp("names")
    pages = [(install(commit).source / "docs/public-api.md").read_text() for commit in RELEASES.values()]
    (folder / "pages.md").write_text("\n".join(pages))
    return cache(
        lambda installation: installation.ask("names.py", folder, "pages.md", create_database(postgres))
    )


@pytest.mark.parametrize("name", RELEASES)
def test_a_release_runs_its_own_code_and_none_of_the_checkouts(inspect, name):
    release = install(RELEASES[name])
    for file in inspect(release)["packages"]:
        assert Path(file).is_relative_to(release.python.parents[1] / "lib")
    assert {Path(file).parents[1] for file in inspect(TODAY)["packages"]} == {TODAY.source}


def test_a_missing_release_is_a_failure_that_says_what_to_fetch():
    with pytest.raises(AssertionError, match=f"git fetch origin {'1' * 40}"):
        install("1" * 40)


@pytest.mark.parametrize("name", RELEASES)
def test_every_released_name_is_still_there(inspect, name):
    released = set(inspect(install(RELEASES[name]))["names"])
    assert {each.split()[0] for each in released} == KINDS
    assert breaks(released, set(inspect(TODAY)["names"])) == []


def test_going_back_to_the_first_release_would_break_names(inspect):
    first, today = (set(inspect(each)["names"]) for each in (install(RELEASES[FIRST]), TODAY))
    assert set(breaks(today, first)) >= {
        "command sellerflow feeds pause",
        "command sellerflow feeds enqueue --column repeats",
        "flow flows.feed_controls.feeds_undo takes to by name",
        "python sellerflow.feeds.enqueue takes columns by name",
        "python sellerflow.feeds.Recorded.skipped",
        "setting .accounts.NAME.sources.price.columns",
        "file feeds.inputs.prices reads Preis as price",
        "table analytics.listings has account text in position 1",
        "deployment feeds-pause/feeds-pause",
    }
    required = "command sellerflow feeds send requires --account"
    assert breaks(first, first | {required, "command sellerflow new requires --this"}) == [required]
