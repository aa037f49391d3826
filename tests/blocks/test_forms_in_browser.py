"""Saving the blocks' forms in both of Prefect's UIs, in headless Chromium."""

import json

import pytest
from prefect_sqlalchemy import SqlAlchemyConnector

from blocks.forms import FORMS
from blocks.stored import documents_of, settings_for_worker, settings_of
from sellerflow.settings import parse_settings
from tests.support.full_settings import FILE

ERP = {"connection_info": "sqlite:///erp.db", "connect_args": {"timeout": 3}, "fetch_size": 5}
NAMES = ("eu", "sellerflow", "sellerflow-warehouse", "sellerflow-alerts-1", "erp")


async def save_as_first_release(blocks):
    """Its schemas had defaults, its tables were no text, and Prefect's own blocks had Prefect's schemas."""
    async with blocks.client() as client:
        await SqlAlchemyConnector(**ERP).asave("erp", client=client)
        for (block, name), data in documents_of(parse_settings(FILE)).items():
            await block.aregister_type_and_schema(client=client)
            fields = json.loads(json.dumps(block.model_json_schema()))
            if form := FORMS.get(block):
                data = form.filled(data)
                for key in fields["properties"].keys() - fields.get("required", []):
                    fields["properties"][key]["default"] = form.defaults.get(key)
            ids = {"block_type_id": str(block._block_type_id)}
            schema = blocks.post("/block_schemas/", json={"fields": fields, **ids}).json()
            blocks.post(
                "/block_documents/", json={"name": name, "data": data, "block_schema_id": schema["id"], **ids}
            )


@pytest.fixture
async def upgraded(blocks):
    await save_as_first_release(blocks)
    async with blocks.client():
        assert await settings_for_worker() == settings_of(documents_of(parse_settings(FILE)))
    await blocks.deploy(FILE)
    blocks.edit_block("sellerflow-alerts-1", notify_type="warning")
    return blocks


async def save(page):
    async with page.expect_response(lambda response: response.request.method == "PATCH") as saving:
        await page.get_by_role("button", name="Save").click()
    assert (await saving.value).ok


async def open_by_clicks(page, name):
    """Loading a form's address would make it the first of its tab, which shows the right values anyway."""
    await page.get_by_role("link", name="Blocks", exact=True).first.click()
    await page.get_by_role("link", name=name, exact=True).click()
    await page.get_by_text("Paste this snippet").wait_for()
    await page.get_by_role("button", name="Open menu").click()
    await page.get_by_role("menuitem", name="Edit").click()
    await page.locator("form fieldset").first.wait_for()


async def test_after_an_upgrade_a_later_form_of_a_tab_changes_only_what_was_edited(upgraded, open_browser):
    expected = upgraded.data()
    expected["eu"]["feed_mode"] = "shadow"
    async with open_browser() as browser:
        page = await browser.new_page(reduced_motion="reduce")
        await page.goto(str(upgraded.base_url.join("/v2/blocks")))
        await open_by_clicks(page, "sellerflow-alerts-1")
        for name in NAMES:
            await open_by_clicks(page, name)
            if name == "eu":
                await page.get_by_label("Select feed_mode").click()
                await page.get_by_role("option", name="shadow").click()
            await save(page)
            await page.get_by_text("Paste this snippet").wait_for()
    assert upgraded.data() == expected

    async with upgraded.client() as client:
        warehouse = await SqlAlchemyConnector.aload("sellerflow-warehouse", client=client)
    url = warehouse.connection_info.create_url()
    assert (url.password, url.database, url.query["application_name"]) == ("pw", "shop", "shop")
    changes = await upgraded.deploy(FILE)
    assert not changes.made and changes.kept["sellerflow-account/eu"] == ["feed_mode"]
    connectors = {"block_type_id": {"any_": [str(warehouse._block_type_id)]}}
    newest = upgraded.post("/block_schemas/filter", json={"block_schemas": connectors}).json()[0]
    assert newest["checksum"] == SqlAlchemyConnector._calculate_schema_checksum()


@pytest.mark.long
async def test_a_save_in_the_v1_ui_changes_nothing(upgraded, open_browser):
    def filled():
        """It leaves out an empty list, and adds an empty table."""
        return {
            name: {key: value for key, value in data.items() if value not in ([], {})}
            for name, data in upgraded.data().items()
        }

    documents, before = upgraded.named("block_documents"), filled()
    async with open_browser() as browser:
        page = await browser.new_page(reduced_motion="reduce")
        site = str(upgraded.base_url.join("/"))
        await page.context.add_cookies([{"name": "prefect_ui_version", "value": "v1", "url": site}])
        skip = page.get_by_role("button", name="Skip")
        await page.add_locator_handler(skip, lambda: skip.click())
        for name in NAMES:
            await page.goto(f"{site}blocks/block/{documents[name]['id']}/edit")
            await save(page)
    assert filled() == before
    changes = await upgraded.deploy(FILE)
    assert not changes.made and changes.kept == {"slack-webhook/sellerflow-alerts-1": ["notify_type"]}
