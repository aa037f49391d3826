"""What Amazon rejects is not sent again by itself, so somebody must hear of it."""

from sellerflow.feeds.status.summary import summarise_sending
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.sandbox import Issue


async def alert_text(merchant):
    """What one freshness check tells a channel."""
    messages = []

    async def deliver(_channel, message):
        messages.append(message.body)

    merchant.values["alerts"] = {"urls": ["json://127.0.0.1/unused"]}
    merchant.set_account(settlements=False)
    merchant.set_account("na", settlements=False)
    await check_and_alert(merchant.runtime, deliver, lambda *_: None)
    return "".join(messages)


async def test_each_newly_rejected_sku_is_announced_once_with_amazons_words(merchant):
    first, second = merchant.skus[:2]
    merchant.catalogue.reject = lambda *_: Issue("18701", "Too high")
    await merchant.prices("20", skus=[first])
    assert "feeds status" in summarise_sending(await merchant.send()).notes[-1]
    assert f"{first}: 18701 Too high" in await alert_text(merchant)

    merchant.clock.advance(days=1)
    await merchant.prices("20", skus=[first])
    assert (await merchant.send()).total("rejected") == 1 and not await alert_text(merchant)

    await merchant.prices("20", skus=[second])
    await merchant.send()
    assert f"{second}: 18701 Too high" in await alert_text(merchant) and not await merchant.alarms()


async def test_a_rejected_sell_out_alarms_until_amazon_shows_none(merchant):
    merchant.set(patch_below=100)
    merchant.catalogue.reject = lambda *_: Issue("8541", "Listing is locked")
    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    assert f"{merchant.sku}: 8541 Listing is locked" in await alert_text(merchant)

    merchant.clock.advance(days=1)
    assert (await merchant.stock({merchant.sku: 0})).resent == 1
    assert "feeds eu inventory sell-outs" in await merchant.alarms()
    status = await merchant.marketplace_status("inventory")
    assert (status.rejected, status.rejected_sellouts) == (1, 1)
    await merchant.send()
    await merchant.audit()
    assert list(await merchant.alarms()) == ["feeds eu inventory sell-outs"]

    merchant.catalogue.add_listing("eu", merchant.sku, quantity=0)
    await merchant.audit()
    assert not await merchant.alarms()


async def test_an_attribute_that_amazon_rejected_does_not_spoil_later_changes(merchant):
    blame = Issue("4000001", "Not valid", attribute="colour")
    merchant.catalogue.reject = lambda _, message: blame if "colour" in message["attributes"] else None
    for _ in range(2):
        await merchant.listing("PARTIAL_UPDATE", colour="red", size="L")
        await merchant.send()
    await merchant.listing("PARTIAL_UPDATE", color="red")
    assert (await merchant.send()).total("accepted") == 1
    _, corrected = merchant.feeds.all()
    assert corrected.messages[0]["attributes"].keys() == {"color", "size"}
