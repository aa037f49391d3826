"""What a deploy makes of a block that a form has saved. No server is needed."""

import pytest

from blocks.forms import ACCOUNT, FORMS, SETTINGS
from blocks.stored import SETTINGS_BLOCK, WAREHOUSE_BLOCK, BlockAddress, documents_of, strict_settings
from deployments.provision.last_deploy import fingerprint
from deployments.provision.merging import block_data, flatten, merge
from sellerflow.errors import SettingsError
from sellerflow.settings import parse_settings
from tests.support.prefect.full_settings import FILE
from tests.support.shop import merged

EU = BlockAddress(ACCOUNT.block, "eu")


def eu(values=FILE, **keys):
    return merged(values, {"accounts": {"eu": keys}})


class Site:
    """A server's blocks, held in memory."""

    def __init__(self, values=FILE):
        self.blocks = documents_of(parse_settings(values))
        self.written = {address: flatten(address, data) for address, data in self.blocks.items()}

    def reset(self, address, **edits):
        """Save a block as the V2 UI does if its schema has defaults and it is not the first form in the browser tab."""
        form = FORMS[address.block]
        required = address.block.model_json_schema().get("required", [])
        self.blocks[address] = {
            key: value if key in required else form.defaults.get(key)
            for key, value in self.blocks[address].items()
        } | edits

    def drop_defaults(self, address):
        """Save a block as the V1 UI does if its schema has defaults."""
        form = FORMS[address.block]
        data = form.filled_inputs(self.blocks[address])
        self.blocks[address] = {key: value for key, value in data.items() if value != form.defaults.get(key)}

    def deploy(self, values=FILE):
        self.edited, self.restored, self.replaced = [], [], []
        for address, data in documents_of(parse_settings(values)).items():
            written = {key: fingerprint(value) for key, value in self.written[address].items()}
            self.written[address] = flatten(address, data)
            result = merge(address, self.written[address], flatten(address, self.blocks[address]), written)
            self.blocks[address] = block_data(address, result.flat)
            self.edited += result.edited
            self.restored += result.restored
            self.replaced += result.replaced
        return strict_settings(self.blocks)

    def expected(self, values=FILE):
        return strict_settings(documents_of(parse_settings(values)))


@pytest.fixture
def site():
    return Site()


@pytest.mark.parametrize("form", [SETTINGS, ACCOUNT])
def test_no_input_has_a_default_or_is_a_table_with_free_keys(form):
    inputs = form.block.model_json_schema()["properties"]
    assert [name for name, each in inputs.items() if "default" in each or each["type"] == "object"] == []


def test_blocks_that_were_reset_are_put_back_around_the_edit_that_was_meant(site):
    site.reset(EU, feed_mode="shadow")
    site.reset(SETTINGS_BLOCK, ads__retries=9)
    site.blocks[WAREHOUSE_BLOCK] = {"connection_info": dict.fromkeys(("host", "password")), "fetch_size": 1}
    with pytest.raises(SettingsError, match="has been emptied"):
        strict_settings(site.blocks)
    assert site.deploy() == site.expected(merged(eu(feed_mode="shadow"), {"ads": {"retries": 9}}))
    assert site.edited == ["ads.retries", "feed_mode"]
    assert {"timezone", "pilot_skus", "sp_api.refresh_token", "connection_info.host"} <= {*site.restored}


def test_a_shadow_account_that_was_reset_to_live_is_in_shadow_again():
    site = Site(shadow := eu(feed_mode="shadow"))
    site.reset(EU)
    assert site.deploy(shadow) == site.expected(shadow)


@pytest.mark.parametrize("empty", [None, "", "********"])
@pytest.mark.parametrize(
    ("block", "key"),
    [
        ("eu", "sp_api__refresh_token"),
        ("eu", "ads__client_id"),
        ("eu", "sources__inventory__file"),
        ("eu", "seller_id"),
        ("sellerflow", "redis_url"),
        ("sellerflow-warehouse", "connection_info"),
        ("sellerflow-alerts-1", "url"),
    ],
)
def test_one_erased_input_is_put_back(site, block, key, empty):
    next(data for address, data in site.blocks.items() if address.name == block)[key] = empty
    assert site.deploy() == site.expected()
    assert site.restored and not site.edited


def test_what_was_cleared_on_purpose_stays_cleared(site):
    site.blocks[EU] |= dict.fromkeys(key for key in site.blocks[EU] if key.startswith("sp_api"))
    site.blocks[EU] |= {"without": ["sp_api"], "ads__skip": [], "pilot_skus": []}
    site.blocks[EU] |= {"sources__inventory__file": ""}
    site.blocks[EU] |= {"sources__inventory__query": "SELECT 1", "sources__inventory__block": "erp"}
    del site.blocks[WAREHOUSE_BLOCK]["connection_info"]["query"]
    for _ in range(2):
        settings = site.deploy()
        account = settings.accounts["eu"]
        assert (account.sp_api, account.ads.skip, account.pilot_skus) == (None, [], [])
        assert account.sources.inventory.block == "erp" and not site.restored
        assert "sslmode" not in settings.database_url.get_secret_value()


def test_a_key_that_v1_dropped_or_a_browser_respelt_follows_the_file(site):
    site.drop_defaults(EU)
    site.drop_defaults(SETTINGS_BLOCK)
    site.blocks[SETTINGS_BLOCK]["feeds__hold_price_factor"] = 2
    assert site.deploy(
        values := eu(feed_mode="off") | {"feeds": {"hold_price_factor": 3, "burst_limit": 20}}
    ) == (site.expected(values))
    assert site.edited == []


def test_a_key_that_v1_dropped_because_it_was_edited_to_its_default_is_kept():
    site = Site(shadow := eu(feed_mode="shadow"))
    del site.blocks[EU]["feed_mode"]
    assert site.deploy(shadow).accounts["eu"].feed_mode == "live"
    assert site.edited == ["feed_mode"]


def test_a_key_that_the_last_deploy_did_not_know_follows_the_file(site):
    del site.blocks[SETTINGS_BLOCK]["feeds__burst_limit"], site.written[SETTINGS_BLOCK]["feeds__burst_limit"]
    assert site.deploy(FILE | {"feeds": {"burst_limit": 20}}).feeds.burst_limit == 20


@pytest.mark.parametrize(("ui", "file"), [("live", "off"), ("off", "live")])
def test_of_a_mode_changed_in_both_places_the_one_that_sends_less_stands(ui, file):
    site = Site(eu(feed_mode="shadow"))
    site.blocks[EU]["feed_mode"] = ui
    assert site.deploy(eu(feed_mode=file)).accounts["eu"].feed_mode == "off"


def test_a_table_that_is_no_json_is_named(site):
    site.blocks[SETTINGS_BLOCK]["freshness__ads__reports"] = "campaigns = 30h"
    with pytest.raises(SettingsError, match=r"freshness\.ads\.reports: must be JSON"):
        site.deploy()


def test_a_key_that_changed_in_the_file_replaces_an_edit_and_a_stop_stays(site):
    site.blocks[EU] |= {"ads__refresh_token": "Atzr|mistyped", "feed_mode": "off", "pilot_skus": ["A"]}
    site.blocks[SETTINGS_BLOCK]["ads__retries"] = 9
    assert site.deploy().accounts["eu"].ads.refresh_token.get_secret_value() == "Atzr|mistyped"
    assert site.replaced == []

    values = merged(eu(ads={"refresh_token": "Atzr|new"}), {"ads": {"retries": 1}})
    assert site.deploy(values) == site.expected(eu(values, feed_mode="off", pilot_skus=["A"]))
    assert (site.replaced, site.edited) == (["ads.retries", "ads.refresh_token"], ["feed_mode", "pilot_skus"])


def test_a_source_that_changed_in_both_places_is_not_half_of_each(site):
    site.blocks[EU] |= {"sources__inventory__file": "", "sources__inventory__query": "SELECT 1"}
    site.blocks[EU] |= {"sources__inventory__block": "erp"}
    values = eu(sources={"inventory": {"file": "other.csv"}})
    assert site.deploy(values) == site.expected(values)


def test_credentials_cleared_on_purpose_stay_cleared_when_the_file_changes_them(site):
    site.blocks[EU] |= dict.fromkeys(key for key in site.blocks[EU] if key.startswith("sp_api"))
    site.blocks[EU]["without"] = ["sources.listing", "sp_api"]
    values = eu(sp_api={"refresh_token": "Atzr|new"}, without=[], sources={"listing": {"file": "l.csv"}})
    for _ in range(2):
        account = site.deploy(values).accounts["eu"]
        assert (account.sp_api, account.without, account.sources.listing.file.name) == (
            None,
            ["sp_api"],
            "l.csv",
        )


@pytest.mark.parametrize(
    "edit", [{"host": "elsewhere", "password": "wrong"}, "postgresql://me@elsewhere/shop"]
)
def test_a_new_database_url_replaces_the_whole_edited_connection(site, edit):
    data = site.blocks[WAREHOUSE_BLOCK]
    data["connection_info"] = edit if isinstance(edit, str) else data["connection_info"] | edit
    values = FILE | {"database_url": FILE["database_url"].replace(":pw@", ":new@")}
    assert site.deploy(values) == site.expected(values)
    assert site.replaced and not site.edited


def test_a_discord_thread_as_a_release_wrote_it_is_neither_a_change_in_the_file_nor_an_edit():
    pasted = "https://discord.com/api/webhooks/1234/abcd?thread_id=55"
    *_, (address, respelt) = documents_of(parse_settings({"alerts": {"urls": [pasted]}})).items()
    written, edit = {"url": fingerprint(pasted)}, {"url": "discord://1234/other"}
    assert merge(address, respelt, edit, written) == (edit, ["url"], [], [])
    # The channel has left the file, and a run has rewritten the block's URL in Apprise's spelling.
    assert merge(address, {}, respelt, written).flat == {}


def test_a_stop_in_any_spelling_stays_when_the_file_goes_live():
    site = Site(eu(feed_mode="shadow"))
    site.blocks[EU]["feed_mode"] = "Off "
    assert site.deploy().accounts["eu"].feed_mode == "off"


def test_a_new_channel_in_the_file_replaces_a_mistyped_one(site):
    next(data for address, data in site.blocks.items() if "alerts" in address.name)["url"] = "jsn:/hook"
    values = FILE | {"alerts": {"urls": ["json://127.0.0.1:1/new"]}}
    assert site.deploy(values) == site.expected(values)
