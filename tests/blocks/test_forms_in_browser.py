"""Saving the blocks' forms in both of Prefect's UIs, in headless Chromium."""

import json

import pytest
from prefect_sqlalchemy import SqlAlchemyConnector

from blocks.forms import FORMS
from blocks.stored import documents_of, settings_for_worker, strict_settings
from sellerflow.settings import parse_settings
from tests.support.prefect.full_settings import FILE

ERP = {"connection_info": "sqlite:///erp.db", "connect_args": {"timeout": 3}, "fetch_size": 5}
NAMES = ("eu", "sellerflow", "sellerflow-warehouse", "sellerflow-alerts-1", "erp")
KEPT = {"sellerflow-account/eu": ["feed_mode"], "slack-webhook/sellerflow-alerts-1": ["notify_type"]}
INPUTS = {"/v2": "form fieldset", "": "form .p-label"}
NAVIGATE = "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')) }"
# Without a GPU, drawing is most of the browser's work.
NO_ANIMATIONS = """
const sheet = new CSSStyleSheet();
sheet.replaceSync(`*, ::before, ::after {
    animation: none !important; transition: none !important;
    backdrop-filter: none !important; box-shadow: none !important
}`);
document.adoptedStyleSheets = [sheet];
"""


async def save_as_first_release(blocks):
    """In that release, schemas had defaults, free tables were not text, and Prefect's blocks kept their schemas."""
    async with blocks.client() as client:
        await SqlAlchemyConnector(**ERP).asave("erp", client=client)
        for (block, name), data in documents_of(parse_settings(FILE)).items():
            await block.aregister_type_and_schema(client=client)
            fields = json.loads(json.dumps(block.model_json_schema()))
            if form := FORMS.get(block):
                data = form.filled_inputs(data)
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
        assert await settings_for_worker() == strict_settings(documents_of(parse_settings(FILE)))
    await blocks.deploy(FILE)
    blocks.edit_block("sellerflow-alerts-1", notify_type="warning")
    return blocks


async def save_forms(blocks, page, prefix, names, edit=None):
    """Open and save the form of each block, in one tab. Only the first is a page load, which is slow."""
    documents = blocks.named("block_documents")
    save = page.locator("button:has-text('Save')")
    for name in names:
        block = documents[name]["id"]
        url = str(blocks.base_url.join(f"{prefix}/blocks/block/{block}/edit"))
        await (page.goto(url) if page.url == "about:blank" else page.evaluate(NAVIGATE, url))
        await page.locator(INPUTS[prefix]).first.wait_for()
        if edit:
            await edit(name)
        async with page.expect_response(lambda response: response.request.method == "PATCH") as saving:
            await save.click()
        assert (await saving.value).ok and (await saving.value).url.endswith(block)
        await save.wait_for(state="detached")


async def check_v2_forms(blocks, page):
    """A form that is not the first of its tab changes only what was edited."""
    expected = blocks.data()
    expected["eu"]["feed_mode"] = "shadow"

    async def choose_shadow(name):
        if name == "eu":
            await page.get_by_label("Select feed_mode").click()
            await page.get_by_role("option", name="shadow").click()

    # The first form of a tab does not have the UI's bug, so that block comes again later.
    await save_forms(blocks, page, "/v2", ("sellerflow-alerts-1", *NAMES), choose_shadow)
    assert blocks.data() == expected

    async with blocks.client() as client:
        warehouse = await SqlAlchemyConnector.aload("sellerflow-warehouse", client=client)
    url = warehouse.connection_info.create_url()
    assert (url.password, url.database, url.query["application_name"]) == ("pw", "shop", "shop")
    changes = await blocks.deploy(FILE)
    assert not changes.made and changes.kept == KEPT
    connectors = {"block_type_id": {"any_": [str(warehouse._block_type_id)]}}
    newest = blocks.post("/block_schemas/filter", json={"block_schemas": connectors}).json()[0]
    assert newest["checksum"] == SqlAlchemyConnector._calculate_schema_checksum()


async def check_v1_forms(blocks, page):
    """A save changes nothing."""

    def filled_inputs():
        """This UI leaves out an empty list, and adds an empty table."""
        return {
            name: {key: value for key, value in data.items() if value not in ([], {})}
            for name, data in blocks.data().items()
        }

    before = filled_inputs()
    site = str(blocks.base_url.join("/"))
    await page.context.add_cookies([{"name": "prefect_ui_version", "value": "v1", "url": site}])
    skip = page.locator("button:has-text('Skip')")
    await page.add_locator_handler(skip, lambda: skip.click())
    await save_forms(blocks, page, "", NAMES)
    assert filled_inputs() == before
    changes = await blocks.deploy(FILE)
    assert not changes.made and changes.kept == KEPT


async def test_after_an_upgrade_a_save_in_either_ui_changes_only_what_was_edited(upgraded, open_browser):
    async with open_browser() as browser:
        for check_forms in (check_v2_forms, check_v1_forms):
            async with await browser.new_page(
                reduced_motion="reduce", viewport={"width": 800, "height": 400}
            ) as page:
                await page.add_init_script(NO_ANIMATIONS)
                await check_forms(upgraded, page)
