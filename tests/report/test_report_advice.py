"""Each problem on the page leads with the action that cures its cause."""

from contextlib import suppress

import pytest

from sellerflow.errors import AuthRejected, BadInput
from sellerflow.health.advice import put_action_first
from sellerflow.health.verdict import State, Verdict
from sellerflow.jobs.check import check_health


def leads(page):
    """What each stale problem says right below its heading, by job."""
    cards = [card.find_all("p") for card in page.select(".problems li.stale")]
    assert all(second["class"] == ["fix"] for _, second, *_ in cards)
    return {(first.text.split()[1], second.text.removeprefix("→ ")) for first, second, *_ in cards}


@pytest.mark.parametrize("nights_before", [0, 1])
async def test_a_revoked_token_leads_with_getting_a_new_one(open_shop, page_of, nights_before):
    shop = open_shop(apis=("ads", "sp_api"), settlements={"history_days": 3, "lookback_days": 3})
    for _ in range(nights_before):
        await shop.night()
    shop.amazon.revoke("eu")
    shop.skip_to(6, days=2)
    await shop.night()

    page = await page_of(shop)

    again = ".refresh_token. Then run sellerflow nightly."
    assert leads(page) == {
        ("ads", f"Run sellerflow auth ads, which puts the new token in accounts.eu.ads{again}"),
        ("settlements", f"Authorise the app again and put the new token in accounts.eu.sp_api{again}"),
    }
    assert page.select_one(".fix code").text == "sellerflow auth ads"
    assert "`" not in page.text and "Amazon refused the refresh token" in page.header.text


async def test_a_wrong_secret_leads_with_its_key_and_an_outage_with_trying_again(open_shop, page_of):
    shop = open_shop(apis=("ads", "sp_api"), settlements={"history_days": 3, "lookback_days": 3})
    shop.configure(accounts={"eu": {"sp_api": {"client_secret": "mistyped"}}})
    shop.amazon.faults.add("create_report", "error")
    await shop.night()

    found = dict(leads(await page_of(shop)))

    assert found["ads"] == "Run sellerflow nightly."
    assert found["settlements"].startswith("Check accounts.eu.sp_api.client_id and ")


@pytest.mark.parametrize(
    "error",
    [
        "MAT: 90220 The value is missing. Check the product's type. Use the template.",
        "Amazon answered 400 while polling (Bad. Run `sellerflow feeds release` now)",
    ],
)
def test_amazons_words_are_not_taken_for_our_advice(error):
    verdict = Verdict(kind="feeds", subject="price", state=State.STALE, last_error=error, fix="Look.")
    assert put_action_first(verdict) == verdict


@pytest.mark.parametrize(
    "cause", ["Amazon answered 404: Not found. Check the id", "Amazon denies access (a :( b)"]
)
def test_our_advice_is_found_after_whatever_amazon_said(cause):
    error = f"{cause}. Check accounts.eu.ads"
    verdict = put_action_first(Verdict(kind="ads", subject="SB", state=State.STALE, last_error=error))
    assert (verdict.last_error, verdict.fix) == (cause, "Check accounts.eu.ads.")


async def test_changes_that_wait_on_a_revoked_token_lead_with_the_token(merchant):
    await merchant.prices(20, ("DE", "FR"))
    merchant.amazon.revoke("eu")
    with suppress(AuthRejected):
        await merchant.send()
    merchant.clock.advance(hours=6)

    stale = (await check_health(merchant.runtime)).with_state(State.STALE)

    assert {verdict.fix for verdict in stale if verdict.kind == "feeds"} == {
        "Authorise the app again and put the new token in accounts.eu.sp_api.refresh_token. "
        "Then run `sellerflow feeds status`."
    }


async def test_a_source_that_cannot_be_read_leads_with_correcting_it(merchant, tmp_path):
    merchant.source("price", tmp_path / "missing.csv")
    with pytest.raises(BadInput):
        await merchant.record_source("price")

    verdicts = {verdict.name: verdict for verdict in (await check_health(merchant.runtime)).verdicts}

    assert verdicts["feeds eu price source"].fix.startswith("Correct the source or accounts.eu.sources.price")
