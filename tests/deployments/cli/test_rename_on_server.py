"""`sellerflow accounts rename` with a Prefect server, and as a command."""

import itertools
from contextlib import asynccontextmanager, suppress

import pytest
from prefect import get_client

from deployments.provision.changes import Changes
from deployments.provision.renames import finish_renames, rename_on_server
from flows.support.burst_limit import provision_burst_limit
from sellerflow.alerts.live import SettingsReader, record_settings
from sellerflow.errors import SettingsError
from tests.support.prefect.provisioning import using_server
from tests.support.servers.ports import free_port

LIMIT = "sellerflow-feeds-{}"


@pytest.fixture
async def shop(open_shop, sellerflow):
    """An account named eu, with rows."""
    shop = open_shop(apis=["sp_api"], home=sellerflow.env["SELLERFLOW_HOME"], settlements={"history_days": 3})
    shop.amazon.sp_api.finances.orders_per_day = 2
    await shop.night()
    sellerflow.write_settings(shop.values)
    return shop


@pytest.fixture
async def server(blocks, shop):
    """A server with the account's block and limit, both edited in the UI."""
    await blocks.deploy(shop.values)
    async with blocks.client() as client:
        await provision_burst_limit(client, "eu", shop.settings.feeds, overwrite=True)
    blocks.edit_block("eu", pilot_skus=["A"])
    blocks.patch(f"/v2/concurrency_limits/{LIMIT.format('eu')}", json={"limit": 33})
    yield blocks
    for kind in ("v2/concurrency_limits", "variables"):
        for name, each in blocks.named(kind).items():
            if name.startswith(LIMIT.format("")):
                blocks.delete(f"/{kind}/{each['id']}")


def with_account_name(shop, name):
    return shop.values | {"accounts": {name: next(iter(shop.values["accounts"].values()))}}


def copy_block(server, name, new, **edits):
    block = server.named("block_documents", include_secrets=True)[name]
    copy = {key: block[key] for key in ("block_schema_id", "block_type_id")}
    server.post("/block_documents/", json=copy | {"name": new, "data": block["data"] | edits})


def stored_names(shop):
    return [name for (name,) in shop.query("SELECT DISTINCT account FROM raw.settlement_events")]


async def assert_carried_over(server, shop, old, new):
    changes = await server.deploy(with_account_name(shop, new))
    block = new.replace("_", "--")
    assert (dict(changes.made), changes.kept) == ({}, {f"sellerflow-account/{block}": ["pilot_skus"]})
    async with server.client() as client:
        await provision_burst_limit(client, new, shop.settings.feeds)
    limits, data = server.named("v2/concurrency_limits"), server.data()
    assert limits[LIMIT.format(new)]["limit"] == 33
    assert LIMIT.format(old) not in [*limits, *server.named("variables")]
    assert old not in data and f'account/{old}"' not in data["sellerflow-last-deploy"]["value"]


class Interrupted(BaseException):
    pass


@asynccontextmanager
async def client_that_dies(server, writes):
    """A client that stops after this many writes, as if its process were killed."""
    count = itertools.count()

    async def before(request):
        if request.method != "GET" and not request.url.path.endswith("/filter") and next(count) >= writes:
            raise Interrupted

    with using_server(str(server.base_url).rstrip("/")):
        async with get_client(httpx_settings={"event_hooks": {"request": [before]}}) as client:
            yield client


@pytest.mark.release
async def test_cut_off_at_any_write_it_is_finished_by_running_it_again(server, shop):
    old = "eu"
    for writes in itertools.count():
        new, finished = f"cut_{writes}", False
        with suppress(Interrupted):
            async with client_that_dies(server, writes) as client:
                await rename_on_server(client, old, new, Changes())
            finished = True
        async with server.client() as client:
            await rename_on_server(client, old, new, Changes())

        await assert_carried_over(server, shop, old, new)
        if finished:
            break
        old = new
    assert writes >= 6


async def test_an_edit_to_the_old_block_after_a_cut_is_kept(server):
    copy_block(server, "eu", "europe")
    server.edit_block("eu", feed_mode="off")

    async with server.client() as client:
        await rename_on_server(client, "eu", "europe", Changes())

    assert server.data()["europe"]["feed_mode"] == "off"


async def rename_with_profile(server, shop, sellerflow):
    """Rename eu to europe on the profile's server, and check the rows, blocks and file. Returns the file's text."""
    file, profiles = sellerflow.folder / "sellerflow.toml", sellerflow.folder / "profiles.toml"
    profiles.write_text(f'active = "work"\nprofiles.work.PREFECT_API_URL = "{server.base_url}"')
    before = file.read_text()

    result = sellerflow("accounts", "rename", "eu", "europe", PREFECT_PROFILES_PATH=str(profiles))

    assert result.returncode == 0, result.stderr
    assert (file.read_text(), stored_names(shop)) == (
        before.replace("accounts.eu", "accounts.europe"),
        ["europe"],
    )
    await assert_carried_over(server, shop, "eu", "europe")
    return file.read_text()


async def test_the_command_finishes_a_rename_that_was_cut_off_after_the_rows(server, shop, sellerflow):
    assert sellerflow("accounts", "rename", "eu", "europe").returncode == 0
    sellerflow.write_settings(shop.values)

    await rename_with_profile(server, shop, sellerflow)


async def test_the_command_renames_rows_blocks_and_file_and_then_a_laptop_that_missed_it(
    server, shop, sellerflow
):
    file = sellerflow.folder / "sellerflow.toml"
    before = file.read_text()

    after = await rename_with_profile(server, shop, sellerflow)

    file.write_text(before)
    status = sellerflow("status")
    assert (status.returncode, "sellerflow accounts rename eu europe" in status.stderr) == (2, True)
    async with server.client() as client:
        with pytest.raises(SettingsError, match="was renamed to europe"):
            await finish_renames(client, shop.settings, Changes())
    assert sellerflow("accounts", "rename", "eu", "europe").returncode == 0
    assert file.read_text() == after


async def test_a_deploy_refuses_a_name_changed_by_hand_and_finishes_a_rename_that_missed_its_server(
    server, shop, sellerflow
):
    shop.values = with_account_name(shop, "europe")
    sellerflow.write_settings(shop.values)
    before = server.data()
    refused = sellerflow("deploy", PREFECT_API_URL=str(server.base_url))
    assert (refused.returncode, "sellerflow accounts rename eu europe" in refused.stderr) == (2, True)
    assert server.data() == before
    (shop.settings.home / "server").mkdir(parents=True)

    assert "when it next starts" in sellerflow("accounts", "rename", "eu", "europe").stdout

    async with server.client() as client:
        await finish_renames(client, shop.settings, Changes())
    await assert_carried_over(server, shop, "eu", "europe")


async def test_a_deploy_leaves_a_second_block_of_a_seller_that_was_made_in_the_ui(server, shop):
    copy_block(server, "eu", "trial", feed_mode="off")
    before = server.data()

    async with server.client() as client:
        await finish_renames(client, shop.settings, Changes())

    assert server.data() == before


async def test_accounts_that_exchanged_names_keep_their_own_edits(server, shop):
    first = shop.values["accounts"]["eu"]
    second = first | {"seller_id": "A2"}
    await server.deploy(shop.values | {"accounts": {"eu": first, "other": second}})
    shop.query("UPDATE sellerflow.account_names SET name = 'other'")
    shop.values["accounts"] = {"eu": second, "other": first}

    async with server.client() as client:
        await finish_renames(client, shop.settings, Changes())

    changes = await server.deploy(shop.values)
    assert (dict(changes.made), changes.kept) == ({}, {"sellerflow-account/other": ["pilot_skus"]})


async def test_nothing_changes_while_the_workers_server_is_out_of_reach(shop, sellerflow):
    before = (sellerflow.folder / "sellerflow.toml").read_text()
    async with shop.runtime() as runtime:
        await record_settings(runtime, SettingsReader.of_blocks({}), sending=False)
    shop.query("UPDATE sellerflow.account_settings SET seen_at = now()")

    unknown = sellerflow("accounts", "rename", "eu", "europe")
    dead = sellerflow(
        "accounts", "rename", "eu", "europe", PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api"
    )

    assert (unknown.returncode, "no Prefect server is set here" in unknown.stderr) == (2, True)
    assert (dead.returncode, "Prefect server" in dead.stderr) == (1, True)
    assert ((sellerflow.folder / "sellerflow.toml").read_text(), stored_names(shop)) == (before, ["eu"])


def test_variables_with_the_old_name_are_listed_without_their_values(shop, sellerflow):
    secret = shop.values["accounts"]["eu"]["sp_api"].pop("client_secret")
    sellerflow.write_settings(shop.values)

    result = sellerflow(
        "accounts", "rename", "eu", "europe", SELLERFLOW_ACCOUNTS__EU__SP_API__CLIENT_SECRET=secret
    )

    assert (result.returncode, stored_names(shop)) == (1, ["europe"])
    assert "rename it to SELLERFLOW_ACCOUNTS__EUROPE__SP_API__CLIENT_SECRET" in result.stdout
    assert secret not in result.stdout + result.stderr
    assert (
        sellerflow("status", "--json", SELLERFLOW_ACCOUNTS__EUROPE__SP_API__CLIENT_SECRET=secret).stderr == ""
    )
