"""What `accounts rename` and `accounts add` do to the settings file."""

import re
import stat
import tomllib
from datetime import date

import pytest

from sellerflow.errors import BadInput, SettingsError
from sellerflow.settings import load_settings
from sellerflow.setup.account_name import plan_rename, rename_in_file
from sellerflow.setup.add_account import add_account
from sellerflow.setup.consent import store_token
from sellerflow.setup.first_file import write_first_file
from tests.support.commands import converse

# @ stands for the name wherever it must change.
TABLES = '''\
# Our eu shop. See accounts.eu below
[ accounts . "@" ]   # eu
region   = "eu"
seller_id = 'eu'
marketplaces = [ "DE",  # eu
]

[alerts]

[accounts.eu-2]
region = "eu"
seller_id = "A2"
marketplaces = ["FR"]

[accounts.'@'.sources.price]
block = "eu"
query = """
[accounts.eu]
# [accounts.eu.ads]
select 'é'"""
# [accounts.@.ads]
'''
DOTTED = 'accounts.@.region = "eu"\naccounts.@.seller_id = "A1"\naccounts.@.marketplaces = ["DE"]'
ONE = '{ region = "eu", seller_id = "A1", marketplaces = ["DE"] }'
SHAPES = {
    "tables": TABLES,
    "windows": "\ufeff" + TABLES.replace("\n", "\r\n"),
    "dotted": DOTTED,
    "with a threshold": f'{DOTTED}\n[freshness.settlements]\naccounts = {{ @ = "14d" }}\n',
    "under accounts": f"[accounts]\n@ = {ONE}\n",
    "inline": f"accounts = {{ @ = {ONE} }}\n",
}
SECOND = {"marketplaces": "US, CA", "seller_id": "A3"}
SP_API = {"sp_api_client_id": "id", "sp_api_client_secret": "s", "sp_api_refresh_token": "t"}


@pytest.fixture
def path(tmp_path):
    """A link to a file that a group may read."""
    (tmp_path / "real.toml").write_text(DOTTED.replace("@", "eu"))
    (tmp_path / "real.toml").chmod(0o640)
    (tmp_path / "sellerflow.toml").symlink_to("real.toml")
    return tmp_path / "sellerflow.toml"


def kept_link_and_mode(path):
    return path.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize("shape", SHAPES)
def test_a_rename_changes_the_name_and_no_other_byte(path, shape):
    path.write_bytes(SHAPES[shape].replace("@", "eu").encode())

    assert [rename_in_file(path, "eu", "main_1") for _ in range(2)] == [True, False]

    assert path.read_bytes() == SHAPES[shape].replace("@", "main_1").encode()
    assert kept_link_and_mode(path)


@pytest.mark.parametrize("name", ["accounts", "region", "1", "true"])
def test_a_name_may_be_a_word_that_the_file_also_uses_otherwise(path, name):
    text = f"{DOTTED}\naccounts.@.settlements = true\nads.retries = 1\n"
    path.write_text(text.replace("@", name))

    rename_in_file(path, name, "eu")

    assert path.read_text() == text.replace("@", "eu")


@pytest.mark.parametrize(
    ("new", "message"),
    [
        *((name, "not an account's name") for name in ("Europe", "a b", "a--b", "a.b", "", "é", "a\n")),
        ("eu", "the same name"),
        ("eu-2", "there is an account eu-2 already"),
    ],
)
def test_a_name_that_is_taken_or_not_legal_is_refused(path, new, message):
    path.write_text(TABLES.replace("@", "eu"))

    with pytest.raises(BadInput, match=message):
        plan_rename(path, "eu", new)


@pytest.mark.parametrize(("in_file", "in_variable"), [("eu", "EU"), ("europe", "EU"), ("eu", "EUROPE")])
def test_the_file_and_the_variables_may_each_have_either_name(path, monkeypatch, in_file, in_variable):
    path.write_text(DOTTED.replace("@", in_file))
    monkeypatch.setenv(f"SELLERFLOW_ACCOUNTS__{in_variable}__FEED_MODE", "off")

    settings, rename = plan_rename(path, "eu", "europe")

    assert {name: each.feed_mode for name, each in settings.accounts.items()} == {"europe": "off"}
    assert rename.listed == in_file


def test_variables_are_never_left_to_make_or_join_another_account(path, monkeypatch):
    monkeypatch.setenv("SELLERFLOW_ACCOUNTS__EU__FEED_MODE", "off")
    with pytest.raises(BadInput, match="Call it my_eu"):
        plan_rename(path, "eu", "my-eu")
    rename_in_file(path, "eu", "europe")
    with pytest.raises(
        SettingsError, match="no account eu, which comes from SELLERFLOW_ACCOUNTS__EU__FEED_MODE"
    ):
        load_settings(path)
    monkeypatch.setenv("SELLERFLOW_ACCOUNTS__NA__SELLER_ID", "A2")
    with pytest.raises(BadInput, match="there is an account na already"):
        plan_rename(path, "europe", "na")


def test_a_table_that_init_commented_out_can_be_uncommented_after_the_consent(tmp_path):
    answers = {"marketplaces": "DE", "seller_id": "A1", "ads_client_id": "a", "ads_client_secret": "b"}
    write_first_file(path := tmp_path / "first.toml", answers)
    store_token(path, "eu", "Atzr|ads", date(2026, 1, 1))

    above, header, below = path.read_text().partition("# [accounts.eu.sp_api]")
    account = tomllib.loads(above + re.sub("(?m)^# ", "", header + below, count=4))["accounts"]["eu"]

    assert (account["ads"]["refresh_token"], account["sp_api"]["refresh_token"]) == ("Atzr|ads", "")


def test_a_file_that_init_wrote_keeps_no_trace_of_the_old_name(tmp_path):
    answers = {
        "marketplaces": "DE",
        "seller_id": "A1",
        "account": "olden",
        "ads_client_id": "a",
        "ads_client_secret": "b",
    }
    write_first_file(path := tmp_path / "first.toml", answers)

    plan_rename(path, "olden", "newer")
    rename_in_file(path, "olden", "newer")

    assert "olden" not in path.read_text() and "# [accounts.newer.sp_api]" in path.read_text()


@pytest.mark.parametrize("shape", sorted(SHAPES.keys() - {"inline"}))
def test_an_added_account_follows_the_file_as_it_was(path, shape):
    path.write_bytes(before := SHAPES[shape].replace("@", "eu").encode())
    first = load_settings(path).accounts["eu"]

    assert add_account(path, SECOND | SP_API) == "na"

    accounts, after = load_settings(path).accounts, path.read_bytes()
    assert after.startswith(before) and kept_link_and_mode(path)
    assert after.count(b"\r\n") == (after.count(b"\n") if shape == "windows" else 0)
    assert (accounts["eu"], accounts["na"].marketplaces, accounts["na"].feed_mode) == (
        first,
        ["US", "CA"],
        "shadow",
    )


@pytest.mark.parametrize("shape", sorted(SHAPES.keys() - {"inline"}))
def test_auth_ads_can_store_the_added_accounts_token(path, shape):
    path.write_bytes(SHAPES[shape].replace("@", "eu").encode())
    first = load_settings(path).accounts["eu"]
    add_account(path, SECOND | SP_API | {"ads_client_id": "a", "ads_client_secret": "b"})

    store_token(path, "na", "Atzr|new", date(2026, 11, 2))

    accounts = load_settings(path).accounts
    assert (accounts["eu"], accounts["na"].ads.refresh_token.get_secret_value()) == (first, "Atzr|new")
    assert path.read_bytes().startswith(SHAPES[shape].replace("@", "eu").encode()[:20])


MANY = {"marketplaces": "GB DE FR IT ES NL BE PL SE IE TR", "seller_id": "A3", "account": "big", **SP_API}


@pytest.mark.parametrize(
    ("text", "answers", "message"),
    [
        (SHAPES["inline"], SECOND, "inline table"),
        (DOTTED, {"marketplaces": "FR", "seller_id": "A3"}, "Give the new one a name with --account"),
        (DOTTED, {"marketplaces": "FR", "seller_id": "A1", "account": "fr"}, "same seller_id and region"),
        (f"{DOTTED}\nfeeds.burst_limit = 3", MANY, "Set it to 11 or more"),
        (f"{DOTTED}\ntimezon = 1", SECOND, "timezon: unknown setting"),
    ],
)
def test_an_account_that_would_spoil_the_file_is_not_added(path, text, answers, message):
    path.write_text(text := text.replace("@", "eu"))

    with pytest.raises(BadInput, match=message):
        add_account(path, answers)

    assert path.read_text() == text


def test_an_account_with_many_marketplaces_raises_a_ceiling_that_was_never_set(path):
    add_account(path, MANY)

    assert load_settings(path).feeds.burst_limit == 11


def test_add_asks_inits_questions_about_the_account_and_says_what_to_run(sellerflow, path):
    status, screen = converse(
        sellerflow,
        ["accounts", "add"],
        ("Marketplaces", "fr"),
        ("Merchant", "A1"),
        ("accounts.eu.marketplaces", "A3"),
        ("name", ""),
        ("there is an account eu already", "second"),
        ("Ads API client id", "app"),
        ("secret", "hunter2"),
        ("SP-API client id", ""),
    )

    assert (status, "hunter" in screen) == (0, False), screen
    assert "sellerflow auth ads --account second" in screen and "sellerflow deploy" in screen
    assert "[accounts.second.ads]" in path.read_text() and "hunter2" in path.read_text()


def test_add_takes_flags_and_needs_a_first_account(sellerflow):
    flags = ("--marketplaces", "us", "--seller-id", "A3")
    early = sellerflow("accounts", "add", *flags)
    assert (early.returncode, "sellerflow init" in early.stderr) == (2, True)
    sellerflow("init", "--marketplaces", "de", "--seller-id", "A3")

    assert sellerflow("accounts", "add", *flags).returncode == 0

    assert list(load_settings(sellerflow.folder / "sellerflow.toml").accounts) == ["eu", "na"]
