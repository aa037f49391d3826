import re
import tomllib
import typing
from datetime import timedelta

import pytest
from pydantic import BaseModel, TypeAdapter

from sellerflow.errors import SettingsError
from sellerflow.settings import Settings, load_settings
from tests.support.paths import ROOT

CLEAN = """
[accounts.eu]
region = "eu"
seller_id = "A1EXAMPLE"
marketplaces = ["GB", "DE"]

[accounts.eu.ads]
client_id = "client"
client_secret = "hunter2"
refresh_token = "Atzr|hunter2"
"""


@pytest.fixture
def load(tmp_path):
    def load_(text, encoding="utf-8"):
        path = tmp_path / "sellerflow.toml"
        path.write_bytes(text.encode(encoding))
        return load_settings(path)

    return load_


def test_a_file_as_windows_saves_and_people_type_it_reads_as_a_clean_one(load):
    typed = (
        CLEAN.replace('"GB", "DE"', '"uk", " de", "GB"')
        .replace('"eu"', '"EU"')
        .replace('hunter2"', 'hunter2 "')
    )

    assert load(typed.replace("\n", "\r\n"), "utf-8-sig") == load(CLEAN)


def test_the_environment_wins_at_any_depth(load, monkeypatch):
    monkeypatch.setenv("SELLERFLOW_ADS__MAX_WAIT", "3600")
    monkeypatch.setenv("SELLERFLOW_ACCOUNTS__EU__ADS__CLIENT_SECRET", "1e5")
    monkeypatch.setenv("SELLERFLOW_ACCOUNTS__EU__MARKETPLACES", '["FR"]')

    settings = load(CLEAN + '[ads]\nmax_wait = "1m"\nretries = 5')

    assert (settings.ads.max_wait, settings.ads.retries) == (timedelta(hours=1), 5)
    assert settings.accounts["eu"].marketplaces == ["FR"]
    assert settings.accounts["eu"].ads.client_secret.get_secret_value() == "1e5"
    assert settings.accounts["eu"].ads.client_id == "client"


def test_a_list_in_the_environment_that_is_no_json_is_one_url_or_is_named_by_its_key(load, monkeypatch):
    monkeypatch.setenv("SELLERFLOW_ALERTS__URLS", "json://127.0.0.1/hook")
    assert [url.get_secret_value() for url in load(CLEAN).alerts.urls] == ["json://127.0.0.1/hook"]

    monkeypatch.setenv("SELLERFLOW_ACCOUNTS__EU__MARKETPLACES", "GB,DE")
    monkeypatch.setenv("SELLERFLOW_ADS", "v1")
    with pytest.raises(
        SettingsError, match=r"^accounts.eu.marketplaces: must be a list.*; ads: must be a table$"
    ):
        load(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "[ads]\nmax_wiat = 3", "ads.max_wiat: unknown setting"),
        ("_env_file = 'x'\n" + CLEAN, "_env_file: unknown setting"),
        (CLEAN + "[ads]\nmax_wait = 'soon'", "ads.max_wait: must be a number of seconds"),
        (CLEAN + "[ads]\nmax_wait = -1", "ads.max_wait: must be a number of seconds"),
        (CLEAN + "[ads]\npoll_interval = 0", "ads.poll_interval: must be more than zero"),
        (CLEAN + "[ads]\nreports = ['keywords']", "ads.reports: must be"),
        (CLEAN + "skip = ['XX']", "accounts.eu.ads.skip: 'XX' is not"),
        (CLEAN + "endpoint = 'http://example.com'", "accounts.eu.ads.endpoint: must be an https URL"),
        (CLEAN.replace('"DE"', '"US"'), "accounts.eu.marketplaces: US is in region na"),
        (CLEAN.replace('client_id = "client"', ""), "accounts.eu.ads.client_id: required"),
        (CLEAN.replace("Atzr|", "Atzr|\\n"), "accounts.eu.ads.refresh_token: must be one word"),
        (CLEAN.replace("accounts.eu", "accounts.EU"), "accounts.EU: an account's name"),
        (CLEAN + CLEAN.replace("accounts.eu", "accounts.uk"), "accounts: eu and uk have the same seller_id"),
        ("database_url = 'mysql://me:hunter2@host/db'\n" + CLEAN, "database_url: must look like"),
        ("database_url = 'postgresql://me:x@hunter2@host/db'\n" + CLEAN, "database_url: must look like"),
        ("database_url = 'postgresql://me:hunter2/x@host/db'\n" + CLEAN, "database_url: must look like"),
        ("timezone = 'Berlin'\n" + CLEAN, "timezone: must be a time zone"),
        (CLEAN.replace('"hunter2"', "hunter2"), "is not valid TOML"),
        ("", "accounts: no account is set"),
    ],
)
def test_a_bad_setting_is_named_in_one_line_without_a_secret(load, text, message):
    with pytest.raises(SettingsError) as raised:
        load(text)

    assert message in str(raised.value)
    assert "\n" not in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_utf_16_is_refused_with_the_cause(load):
    with pytest.raises(SettingsError, match="save it again as UTF-8"):
        load(CLEAN, "utf-16")


def leaves(model, prefix=""):
    """Every key of a settings table, with its field."""
    for name, field in model.model_fields.items():
        inner = [kind for kind in (field.annotation, *typing.get_args(field.annotation)) if is_table(kind)]
        if not inner:
            yield prefix + name, field
        else:
            by_name = typing.get_origin(field.annotation) is dict
            yield from leaves(inner[0], f"{prefix}{name}.{'NAME.' if by_name else ''}")


def is_table(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def test_the_manual_lists_every_key_with_its_default():
    page = (ROOT / "docs/reference/settings.md").read_text()
    documented = dict(re.findall(r"^\| `([\w.]+)` \| ?(.*?) ?\|", page, re.MULTILINE))
    fields = dict(leaves(Settings))

    assert documented.keys() == fields.keys()
    for key, field in fields.items():
        if field.is_required() or field.default is None:
            assert documented[key] == ("required" if field.is_required() else ""), key
        else:
            written = tomllib.loads(f"value = {documented[key].strip('`')}")["value"]
            parsed = TypeAdapter(typing.Annotated[field.annotation, None, *field.metadata]).validate_python(
                written
            )
            assert parsed == field.get_default(call_default_factory=True), key
