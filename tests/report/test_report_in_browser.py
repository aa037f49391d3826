"""The page and the artifacts' images, in headless Chromium."""

from dataclasses import replace

from deployments.demo.report import write_report
from deployments.demo.scratch import Demo
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.feeds.send.sender import send
from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_image, render_page
from sellerflow.sandbox import Issue
from tests.report.samples import HOSTILE, awkward_result

DECODE = (
    "async url => { const image = new Image(); image.src = url; await image.decode(); return image.width }"
)
CLIPPED = """[...document.querySelectorAll('svg text')].filter(text => {
    const box = text.getBBox(), frame = text.ownerSVGElement.viewBox.baseVal
    return box.x < 0 || box.x + box.width > frame.width || box.y + box.height > frame.height
}).map(text => text.textContent)"""
SPILLED = """[...document.querySelectorAll('#business .card')].filter(card => card.scrollWidth > card.clientWidth)
    .map(card => card.querySelector('h2').textContent)"""
WIDTHS = (320, 390, 720, 910, 1020, 1280)


async def troubled_report(shop):
    faults, catalogue = shop.amazon.faults, shop.amazon.sp_api.catalogue
    faults.add("create_report", "error", product="SB", status=422, body={"detail": HOSTILE + "x" * 200})
    catalogue.reject = lambda *_: Issue("19037", HOSTILE + "y" * 200)
    await shop.night()
    shop.skip_to(6)
    await shop.night()
    shop.query("UPDATE raw.ad_spend_daily SET currency = %s WHERE ad_product = 'SD'", "\x07" + HOSTILE)
    rows = [
        {"sku": catalogue.skus("eu")[0], "marketplace": "DE", "price": "20"},
        {"sku": "<b id=planted>A&B</b>", "marketplace": "DE", "price": "5", "min_price": "9"},
    ]
    async with shop.runtime() as runtime:
        await record(runtime, "eu", "price", read_input(runtime, "eu", "price", rows))
        await send(runtime, "eu", None)
        return await read_report(runtime)


async def test_the_page_is_offline_fits_a_phone_has_two_schemes_and_keeps_text_as_text(
    open_shop, open_browser, tmp_path
):
    report = await troubled_report(open_shop(apis=("ads", "sp_api"), settlements={"history_days": 3}))
    results = (
        awkward_result("EUR", 9000),
        awkward_result("JPY", 7e11, ads=3),
        awkward_result("PLN", 4e6, ads=3),
    )
    report = replace(report, business=replace(report.business, results=results, reporting_currency="EUR"))
    file = tmp_path / "report.html"
    file.write_text(render_page(report), encoding="utf-8")
    requests, complaints, colours = [], [], {}

    async with open_browser() as browser:
        page = await browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        await page.goto(file.as_uri())
        await page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for shown, hidden, link in (
            ("#business", "#health", "Pipeline health"),
            ("#health", "#business", "Ad coverage"),
        ):
            assert await page.is_visible(shown) and await page.is_hidden(hidden)
            assert HOSTILE in await page.inner_text(shown)
            for width in WIDTHS:
                await page.set_viewport_size({"width": width, "height": 800})
                assert await page.evaluate("document.documentElement.scrollWidth") <= width
                assert await page.evaluate(SPILLED) == [], width
            await page.locator(shown).get_by_role("link", name=link).click()
        assert await page.is_visible("#coverage") and await page.is_hidden("#business")
        assert await page.evaluate(CLIPPED) == []
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            colours[scheme] = await page.evaluate(
                "[getComputedStyle(document.body).backgroundColor,"
                " getComputedStyle(document.querySelector('text.heading')).fill]"
                ".map(colour => Number(colour.match(/\\d+/)[0]) > 127 ? 'light' : 'dark')"
            )
        assert (requests, complaints) == ([file.as_uri()], [])
        assert colours == {"light": ["light", "dark"], "dark": ["dark", "light"]}
        assert await page.locator("#planted, script, img").count() == 0
        assert HOSTILE in await page.inner_text("header")
        feeds = await page.inner_text("#feeds-eu")
        assert HOSTILE in feeds and "<b id=planted>A&B</b>" in feeds
        assert "</svg></td>" in await page.text_content("#spend")
        await page.get_by_role("link", name="Business").click()
        assert await page.is_visible("#business") and await page.is_hidden("#health")

        await page.goto("about:blank")
        drawn = [
            each.key
            for each in report.sections
            if each.pictures and await page.evaluate(DECODE, render_image(each))
        ]
        assert drawn == ["coverage", "spend", "queue", "settlements", "feeds-eu"]


async def test_the_demo_leaves_its_page_beside_a_file_of_the_same_name(shop, tmp_path):
    (mine := tmp_path / "sellerflow-demo.html").write_text("mine")

    path = await write_report(Demo(shop.amazon, shop.clock, shop.values), tmp_path)

    assert (path.name, mine.read_text()) == ("sellerflow-demo-2.html", "mine")
    assert "simulated data" in path.read_text(encoding="utf-8")
