"""Sales that have ended or that Amazon refuses, and the guards on them."""

from decimal import Decimal

import pytest

from sellerflow.sandbox import Issue

ENDED = {"sale_start": "2020-01-01", "sale_end": "2020-02-01"}
RUNNING = {"sale_start": "2020-01-01", "sale_end": "2099-02-01"}


@pytest.fixture(autouse=True)
def listed(merchant, default_settings):
    merchant.catalogue.add_listing("eu", merchant.sku, price=20)


@pytest.mark.parametrize(("ended", "running"), [("0.18", "0.18"), ("11", "6")])
async def test_an_ended_sale_does_not_get_a_later_one_past_the_guards(merchant, ended, running):
    await merchant.prices("20", sale_price=ended, **ENDED)
    await merchant.send()
    assert (await merchant.query("SELECT accepted FROM analytics.listings")) == [({"price": "20.00"},)]
    merchant.clock.advance(days=8)
    await merchant.prices("20", sale_price=running, **RUNNING)
    assert (await merchant.send()).held == 1 and merchant.live().sale_price is None


async def test_a_mass_sale_is_weighed_against_the_price_once_the_last_sale_has_ended(merchant):
    async def sale(share, **dates):
        rows = [
            {
                "sku": sku,
                "marketplace": "DE",
                "sale_price": round(price * Decimal(share), 2),
                **RUNNING,
                **dates,
            }
            for (sku, _), price in merchant.live_prices().items()
        ]
        await merchant.enqueue("price", rows)
        return await merchant.send()

    assert (await sale("0.85", sale_end="2026-11-04")).total("accepted") == 12
    merchant.clock.advance(days=60)
    assert (await sale("0.70")).held == 12


async def test_a_running_sale_can_be_cut_short_after_amazon_refused_a_change_to_it(merchant):
    await merchant.prices("20", sale_price="15", **RUNNING)
    await merchant.send()
    merchant.catalogue.reject = lambda _, message: Issue("90244", "No") if "17.00" in str(message) else None
    for dates, live in ((RUNNING, 15), (ENDED, None)):
        await merchant.prices("20", sale_price="17", **dates)
        await merchant.send()
        assert merchant.live().sale_price == live


async def test_a_refused_sale_with_no_price_is_not_taken_for_an_ended_one(merchant):
    merchant.catalogue.reject = lambda *_: Issue("90244", "No")
    for _ in range(2):
        await merchant.prices("", sale_price="17", **RUNNING)
        await merchant.send()
        merchant.clock.advance(days=1)
    said = await merchant.explain()
    assert "Amazon refused it" in said and "has ended" not in said


async def test_a_field_that_was_not_to_blame_goes_again_within_a_week(merchant):
    once = iter([Issue("8541", "Try later")])
    merchant.catalogue.reject = lambda *_: next(once, None)
    for minimum in (None, 15):
        await merchant.prices("21", min_price="15")
        await merchant.send()
        assert (merchant.price(), merchant.live().min_price) == (21, minimum)
        merchant.clock.advance(days=7)


async def test_a_price_that_is_itself_rejected_takes_four_tries_and_then_stops(merchant):
    merchant.catalogue.reject = lambda *_: Issue("18701", "Too high")
    for _ in range(3):
        await merchant.prices("21", min_price="15", sale_price="18", **RUNNING)
        await merchant.send()
    status = await merchant.marketplace_status()
    assert (merchant.amazon.count("patch_listing"), status.rejected, status.refused) == (4, 1, 0)
