from sellerflow.feeds.status import summary


async def test_an_unknown_sku_is_accepted_and_only_the_audit_finds_it_out(merchant):
    merchant.set(patch_below=100)
    await merchant.prices("20", skus=["TYPO"])
    said = f"{summary.summarise_sending(await merchant.send())} {await merchant.marketplace_status()}"
    assert "1 accepted" in said and "live" not in said
    (finding,) = (await merchant.audit()).findings
    assert (finding.category, finding.sku, finding.marketplace) == ("unknown", "TYPO", "DE")


async def test_an_audit_gives_the_price_guard_a_baseline_before_the_first_send(merchant):
    before = merchant.price()
    assert (await merchant.prices(before * 100)).held == 0
    await merchant.audit()
    assert (await merchant.send()).held == 1 and not merchant.writes()


async def test_price_drift_is_resent_and_a_running_sale_is_no_drift(merchant):
    drifted, on_sale = merchant.skus[:2]
    await merchant.prices("20", skus=[drifted])
    await merchant.prices(
        "20", skus=[on_sale], sale_price="15", sale_start="2026-11-01", sale_end="2026-12-01"
    )
    await merchant.send()
    merchant.catalogue.add_listing("eu", drifted, ["DE"], price="2.00")
    writes = merchant.writes()
    found = await merchant.audit()
    assert [(each.sku, each.wanted, each.live) for each in found.findings] == [(drifted, 20, 2)]
    assert merchant.writes() == writes
    await merchant.send()
    assert merchant.price(drifted) == 20 and not (await merchant.audit()).findings


async def test_stock_that_is_lower_on_amazon_is_raised_only_from_a_newer_snapshot(merchant):
    await merchant.stock({merchant.sku: 10})
    await merchant.send()
    exported = merchant.clock.now()
    merchant.catalogue.order("eu", merchant.sku, 3)
    merchant.clock.advance(minutes=5)
    assert (await merchant.audit()).totals == {"drift": 1}
    for quantity in (10, 9):
        await merchant.stock({merchant.sku: quantity}, as_of=exported)
        await merchant.send()
        assert merchant.quantity() == 7
    await merchant.stock({merchant.sku: 10})
    await merchant.send()
    assert merchant.quantity() == 10


async def test_stock_that_is_higher_on_amazon_is_lowered(merchant):
    await merchant.stock({merchant.sku: 10})
    await merchant.send()
    await merchant.stock({merchant.sku: 10})
    merchant.catalogue.add_listing("eu", merchant.sku, quantity=99)
    await merchant.audit()
    await merchant.send()
    assert merchant.quantity() == 10


async def test_an_audit_finds_the_store_that_lists_a_sku(merchant):
    merchant.catalogue.assumptions.stock_spreads_from_unlisted = False
    merchant.catalogue.add_listing("eu", "ONLY-SE", ["SE"], quantity=1)
    await merchant.stock({"ONLY-SE": 8})
    await merchant.send()
    assert (await merchant.audit()).totals == {"drift": 1}
    await merchant.stock({"ONLY-SE": 8})
    await merchant.send()
    assert merchant.quantity("ONLY-SE") == 8


async def test_an_audit_keeps_to_the_rate_and_one_failing_marketplace_stops_no_other(merchant):
    merchant.catalogue.size = 130
    await merchant.prices("20", ["DE", "FR", "IT"], merchant.catalogue.skus("eu"))
    merchant.amazon.faults.add("search_listings", "error", marketplace="DE")
    found = await merchant.audit()
    assert (found.read, merchant.amazon.count("*", 429)) == (260, 0)
    assert [failure[:2] for failure in found.failures] == ["DE"]
