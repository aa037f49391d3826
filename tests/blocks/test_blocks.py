"""Settings as block data, and back. No server is needed."""

import json
from abc import ABC
from decimal import Decimal

import pytest
from prefect.blocks.core import Block
from psycopg.conninfo import conninfo_to_dict
from pydantic import SecretStr

from blocks.forms import ACCOUNT, SETTINGS, Form
from blocks.stored import SETTINGS_BLOCK, WAREHOUSE_BLOCK, BlockAddress, documents_of, strict_settings
from sellerflow.errors import SettingsError
from sellerflow.settings import parse_settings
from sellerflow.settings.fields import Table

CREDENTIALS = {"client_id": "id", "client_secret": "SECRET-1", "refresh_token": "Atzr|SECRET-2"}
VALUES = {
    "redis_url": "redis://:SECRET-3@127.0.0.1:1",
    "ads": {"max_wait": "90s", "retry_delay": 0, "retries": 0},
    "feeds": {"daily_resend": False},
    "freshness": {"ads": {"reports": {"campaigns": "30h"}}},
    "alerts": {
        "urls": [f"json://127.0.0.1:1/SECRET-{number}" for number in range(11)],
        "heartbeat_url": "http://127.0.0.1:1/SECRET-4",
    },
    "accounts": {
        "eu_shop-2": {
            "region": "eu",
            "seller_id": "A1",
            "marketplaces": ["DE"],
            "ads": CREDENTIALS | {"skip": ["SB"]},
            "sp_api": CREDENTIALS,
            "sources": {"price": {"query": "SELECT 1", "url": "postgresql://u:SECRET-5@127.0.0.1:1/d"}},
        },
        "na": {"region": "na", "seller_id": "A1", "marketplaces": ["US"]},
    },
}
NA = BlockAddress(ACCOUNT.block, "na")


def stored_documents(values=VALUES):
    return {
        address: json.loads(json.dumps(data))
        for address, data in documents_of(parse_settings(values)).items()
    }


def test_a_worker_gets_the_settings_that_were_deployed():
    assert strict_settings(stored_documents()) == parse_settings(VALUES)


def test_every_secret_lies_in_a_field_that_prefect_masks():
    for address, data in stored_documents().items():
        masked = address.block.model_json_schema()["secret_fields"]
        assert [key for key, value in data.items() if "SECRET" in str(value) and key not in masked] == []


@pytest.mark.parametrize("form", [SETTINGS, ACCOUNT])
def test_every_input_has_a_plain_type_and_help(form):
    inputs = form.block.model_json_schema()["properties"]
    assert [name for name, each in inputs.items() if not (each.get("type") and each.get("description"))] == []


def test_feed_mode_is_a_select():
    assert ACCOUNT.block.model_json_schema()["properties"]["feed_mode"]["enum"] == ["live", "shadow", "off"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:p%40ss%20w%2Bord%2F%25@db.example:6432/shop?sslmode=require",
        "postgresql://me@/shop?host=%2Fvar%2Frun%2Fmy%20sockets&port=5432",
        "postgresql://me:pw@one:5432,two:5433/shop?options=-c%20search_path%3Dx",
        "postgresql://db.example/shop?password=pw",
    ],
)
def test_the_warehouse_url_survives_with_its_password_in_the_masked_component(url):
    documents = stored_documents(VALUES | {"database_url": url})
    parts = conninfo_to_dict(url)
    assert conninfo_to_dict(strict_settings(documents).database_url.get_secret_value()) == parts
    assert documents[WAREHOUSE_BLOCK]["connection_info"].get("password") == parts.get("password")


def test_inputs_that_the_ui_saves_empty_leave_their_table_absent():
    documents = stored_documents()
    documents[NA] |= {"ads__client_id": "", "ads__skip": [], "sp_api__refresh_token": None}
    documents[NA] |= {"sources__inventory__zero_missing": False}
    assert strict_settings(documents) == parse_settings(VALUES)


@pytest.mark.parametrize(
    ("address", "edit", "message"),
    [
        (SETTINGS_BLOCK, {"ads__max_wait": "soon"}, "ads.max_wait: must be a number of seconds"),
        (SETTINGS_BLOCK, {"ads__max_wiat": "1m"}, "ads.max_wiat: unknown setting"),
        (SETTINGS_BLOCK, {"redis_url": "SECRET"}, "redis_url: must"),
        (NA, {"ads__client_secret": "SECRET"}, "accounts.na.ads.client_id: required"),
        (
            WAREHOUSE_BLOCK,
            {"connection_info": {"driver": "mysql", "password": "SECRET"}},
            "database_url: must",
        ),
    ],
)
def test_a_bad_edit_is_named_by_its_key_and_shows_no_secret(address, edit, message):
    documents = stored_documents()
    documents[address] = documents.get(address, {}) | edit
    with pytest.raises(SettingsError, match=message) as caught:
        strict_settings(documents)
    assert "SECRET" not in str(caught.value) and "Prefect UI" in str(caught.value)


def test_a_form_takes_kinds_of_key_that_the_settings_do_not_have_yet():
    class Inner(Table):
        keys: list[SecretStr]
        share: Decimal = Decimal("0.10")

    class Outer(Table):
        inner: Inner | None = None

    class Trial(Block, ABC):
        pass

    form, table = Form(Trial, Outer), Outer(inner={"keys": ["a", "b"], "share": "0.25"})
    assert form.block.model_json_schema()["secret_fields"] == ["inner__keys"]
    assert Outer(**form.values(form.data(table))) == table
    with pytest.raises(SettingsError, match=r"inner\.keys: must be JSON"):
        form.values({"inner__keys": "a, b"})
