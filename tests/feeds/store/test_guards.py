from sellerflow.feeds.status.summary import summarise_sending

SALE = {"sale_start": "2026-11-01", "sale_end": "2026-12-01"}
OFFENDING = [
    ({"price": "40"}, "price would go from 20.00 to 40.00"),
    ({"price": "10"}, "price would go from 20.00 to 10.00"),
    ({"price": "14", "min_price": "15"}, "price 14.00 is below its minimum 15.00"),
    ({"price": "26", "max_price": "25"}, "price 26.00 is above its maximum 25.00"),
    ({"price": "20", "sale_price": "1.80", **SALE}, "sale price 1.80 is far from the price of 20.00"),
]


async def test_only_the_offending_price_is_held_and_it_alarms_at_once(merchant):
    odd, fine = merchant.skus[:2]
    cases = dict(zip(["DE", "FR", "IT", "ES", "NL"], OFFENDING, strict=True))
    await merchant.prices("20", cases, skus=[odd, fine])
    await merchant.send()
    rows = [{"sku": odd, "marketplace": code, **row} for code, (row, _) in cases.items()]
    rows += [{"sku": fine, "marketplace": code, "price": "39.99"} for code in cases]
    assert (await merchant.enqueue("price", rows)).held == len(cases)
    alarms = await merchant.alarms()
    for code, (_, reason) in cases.items():
        alarm = alarms[f"feeds eu {code} price hold"]
        assert reason in alarm.reason and f"--kind price --marketplace {code}" in alarm.fix
    await merchant.send()
    sent = [[message["sku"] for message in feed.messages] for feed in merchant.feeds.all()[len(cases) :]]
    assert sent == [[fine]] * len(cases)


async def test_a_release_passes_a_hold_for_good_and_a_sane_value_replaces_one(merchant):
    passed, replaced = skus = merchant.skus[:2]
    await merchant.prices("20", skus=skus)
    await merchant.send()
    await merchant.prices("50", skus=skus)
    assert await merchant.release(kind="inventory") == await merchant.release(marketplace="uk") == 0
    assert await merchant.release(account="eu", skus=[passed]) == 1
    assert (await merchant.prices("50", skus=skus)).held == 1
    await merchant.prices("21", skus=[replaced])
    await merchant.send()
    assert [merchant.price(sku) for sku in skus] == [50, 21] and not await merchant.alarms()


async def test_a_price_is_judged_against_one_still_in_flight(merchant):
    merchant.set(max_wait=0)
    await merchant.prices("19.99")
    await merchant.send()
    assert (await merchant.prices("1999")).held == 1


async def test_a_snapshot_that_zeroes_most_stock_has_only_its_zeros_held(merchant):
    await merchant.stock(dict.fromkeys(merchant.skus, 5))
    await merchant.send()
    broken = dict.fromkeys(merchant.skus[:7], 0) | dict.fromkeys(merchant.skus[7:], 4)
    for _ in range(2):
        assert (await merchant.stock(broken)).held == 7
        await merchant.send()
    assert [merchant.quantity(sku) for sku in merchant.skus] == [5] * 7 + [4] * 5
    assert "zeroes 7 of the 12" in (await merchant.alarms())["feeds eu inventory hold"].reason

    await merchant.stock(dict.fromkeys(merchant.skus[5:7], 5))
    assert (await merchant.marketplace_status("inventory")).blocked_by == {"held": 5}
    await merchant.stock(dict.fromkeys(merchant.skus, 4) | {merchant.sku: 0})
    await merchant.send()
    assert [merchant.quantity(sku) for sku in merchant.skus] == [0] + [4] * 11


async def test_a_small_shop_can_sell_out(merchant):
    await merchant.stock({merchant.sku: 1})
    await merchant.send()
    assert (await merchant.stock({merchant.sku: 0})).held == 0


async def test_deletes_in_bulk_are_held_until_released(merchant):
    await merchant.prices("20")
    rows = [{"sku": sku, "marketplace": "DE", "operation": "DELETE"} for sku in merchant.skus[:10]]
    assert (await merchant.enqueue("listing", rows[:9], dry_run=True)).held == 0
    assert (await merchant.enqueue("listing", rows)).held == 10
    await merchant.send()
    assert merchant.price() == 20
    await merchant.release()
    await merchant.send()
    assert merchant.catalogue.skus("eu", "DE") == merchant.skus[10:]


async def test_shadow_shows_what_would_go_and_counts_none_of_it_as_sent(merchant):
    merchant.set_account(feed_mode="shadow")
    await merchant.prices("20", skus=merchant.skus)
    outcome = await merchant.send()
    (preview,) = outcome.previews
    assert ("DE price", "12", "1 feed", f"{min(merchant.skus)}: price 20.00") in summarise_sending(
        outcome
    ).grids[0].rows
    assert (preview.changes, preview.feeds) == (12, 1) and '"value_with_tax":20.00' in preview.example
    merchant.clock.advance(days=2)
    assert {call.operation for call in merchant.amazon.calls} == {"token", "preview_patch"}
    assert not merchant.catalogue.history and not await merchant.alarms()
    merchant.amazon.calls.clear()

    merchant.set_account(feed_mode="off")
    assert not (await merchant.send()).previews and not merchant.amazon.calls and not await merchant.alarms()
    merchant.set_account(feed_mode="live")
    assert (await merchant.send()).total("accepted") == 12


async def test_only_pilot_skus_go_live_and_the_rest_do_not_alarm(merchant):
    merchant.set_account(pilot_skus=[merchant.sku])
    await merchant.prices("20", skus=merchant.skus)
    outcome = await merchant.send()
    merchant.clock.advance(days=2)
    assert {write.sku for write in merchant.catalogue.history} == {merchant.sku}
    assert outcome.previews[0].changes == 11 and not await merchant.alarms()


async def test_new_skus_do_not_wear_down_a_hold_on_zeros(merchant):
    await merchant.stock(dict.fromkeys(merchant.skus, 5))
    await merchant.send()
    for _ in range(3):
        await merchant.stock({sku.lower(): 5 for sku in merchant.skus}, zero_missing=True)
        await merchant.send()
    assert {merchant.quantity(sku) for sku in merchant.skus} == {5}
    assert "zeroes 12 of the 12" in (await merchant.alarms())["feeds eu inventory hold"].reason
