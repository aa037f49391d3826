"""`sellerflow init` and `sellerflow auth ads`."""

import stat
import tomllib
from datetime import UTC, date, datetime
from urllib.parse import parse_qsl, urlsplit

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from sellerflow.errors import AuthRejected, BadInput
from sellerflow.settings import load_settings
from sellerflow.setup.consent import Consent, overriding_variables, store_token
from sellerflow.setup.first_file import check_answer, write_first_file
from tests.support.commands import converse

FLAGS = (
    "--marketplaces",
    "uk, de",
    "--seller-id",
    "A1X",
    "--ads-client-id",
    "id",
    "--ads-client-secret",
    "s",
)
ANSWERS = {"marketplaces": "DE", "seller_id": "A1X"}
REDIRECT = "https://amazon.com"
DAY = date(2026, 11, 2)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_init_writes_a_private_file_in_shadow_mode_that_then_asks_for_consent(sellerflow):
    config = {"SELLERFLOW_CONFIG": "conf/mine.toml"}
    assert "sellerflow init" in sellerflow("status").stderr

    result = sellerflow("init", *FLAGS, **config)

    path = sellerflow.folder / "conf/mine.toml"
    values = tomllib.loads(path.read_text())
    account = values["accounts"]["eu"]
    assert account["pull"] == ["orders", "fba_stock", "payouts"]
    assert values["ads"]["reports"] == ["campaigns", "products"]
    assert (result.returncode, mode(path)) == (0, 0o600)
    assert (account["feed_mode"], account["marketplaces"]) == ("shadow", ["GB", "DE"])
    assert "sellerflow auth ads" in result.stdout
    status = sellerflow("status", **config)
    assert (status.returncode, "sellerflow auth ads" in status.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "no terminal to ask in, so give --marketplaces, --seller-id"),
        (FLAGS[:6], "give --ads-client-secret"),
        ((*FLAGS, "--marketplaces", "DE US"), "--marketplaces: US is in region na"),
    ],
)
def test_init_with_missing_or_bad_flags_exits_2_and_writes_nothing(sellerflow, flags, message):
    result = sellerflow("init", *flags)

    assert (result.returncode, message in result.stderr) == (2, True)
    assert not (sellerflow.folder / "sellerflow.toml").exists()


def test_init_asks_again_after_a_bad_answer_and_hides_secrets(sellerflow):
    status, screen = converse(
        sellerflow,
        ["init"],
        ("Marketplaces", "Germany"),
        ("not a marketplace", "de"),
        ("Merchant", ""),
        ("needed", "A1X"),
        ("name", ""),
        ("Ads API client id", ""),
        ("SP-API client id", "app"),
        ("secret", "hunter2"),
        ("token", "Atzr|hunter3"),
        ("Postgres", ""),
        ("webhook", ""),
        ("zone", "Europe/Berlin"),
    )

    settings = load_settings(sellerflow.folder / "sellerflow.toml")
    assert (status, "hunter" in screen, settings.timezone) == (0, False, "Europe/Berlin")
    assert settings.accounts["eu"].sp_api.refresh_token.get_secret_value() == "Atzr|hunter3"


def test_neither_a_file_nor_a_dangling_link_is_overwritten(tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")

    for name in ("file", "link"):
        with pytest.raises(BadInput, match="never overwritten"):
            write_first_file(tmp_path / name, ANSWERS)

    assert ((tmp_path / "file").read_text(), (tmp_path / "nowhere").exists()) == ("mine", False)


@given(st.text("\"'\\#=[]{}é😀a\x1b\x7f\n", min_size=1))
def test_any_typed_text_is_refused_or_read_back_unchanged(tmp_path_factory, text):
    answers = ANSWERS | {"alert_url": f"json://127.0.0.1/{text}z"}
    path = tmp_path_factory.mktemp("init") / "sellerflow.toml"
    if not text.isprintable():
        with pytest.raises(BadInput):
            check_answer(answers, "alert_url")
        return

    write_first_file(path, answers)

    assert load_settings(path).alerts.urls[0].get_secret_value() == answers["alert_url"]


def test_more_marketplaces_than_the_default_ceiling_still_load(tmp_path):
    write_first_file(tmp_path / "s.toml", ANSWERS | {"marketplaces": "GB DE FR IT ES NL BE PL SE IE TR"})

    assert load_settings(tmp_path / "s.toml").feeds.burst_limit == 11


def test_auth_stores_the_token_keeps_the_file_and_never_prints_the_token(sellerflow, shop):
    token = shop.values["accounts"]["eu"]["ads"].pop("refresh_token")
    path = sellerflow.folder / "sellerflow.toml"
    path.write_text(before := "# Mine\n" + tomlkit.dumps(shop.values))
    path.chmod(0o640)

    def agree(screen):
        link = urlsplit(next(word for word in screen.split() if "/ap/oa" in word))
        asked = dict(parse_qsl(link.query))
        assert (link.hostname, asked["scope"]) == (
            "eu.account.amazon.com",
            "advertising::campaign_management",
        )
        code = shop.amazon.login.consent("eu", asked["redirect_uri"])
        return f"https://shop.example/back?code={code}&state={asked['state']}"

    status, screen = converse(
        sellerflow,
        ["auth", "ads", "--redirect-uri", "https://shop.example/back"],
        ("Address or code", "https://shop.example/back?code=ANold&state=other"),
        ("state differs", agree),
        SELLERFLOW_ACCOUNTS__EU__ADS__REFRESH_TOKEN="older",
    )

    ads = load_settings(path).accounts["eu"].ads
    assert (status, ads.refresh_token.get_secret_value(), mode(path)) == (0, token, 0o640)
    assert (datetime.now(UTC).date() - ads.consent_date).days <= 1
    added = ("refresh_token", "consent_date")
    assert [
        line for line in path.read_text().splitlines() if not line.startswith(added)
    ] == before.splitlines()
    assert token not in screen
    assert "ADS__REFRESH_TOKEN is set" in screen
    assert "sellerflow deploy" in screen


@pytest.fixture
def consent(shop):
    return Consent("eu", "eu", shop.settings.accounts["eu"].ads, REDIRECT, state="s1")


def test_the_code_is_found_however_it_is_pasted_and_a_denial_is_named(consent):
    for pasted in (
        " ANx\n",
        '"ANx"',
        "amazon.com/?code=ANx&state=s1#top",
        "code=ANx",
        "ANx&scope=a&state=s1",
    ):
        assert consent.code_in(pasted) == "ANx"
    with pytest.raises(AuthRejected, match="denied"):
        consent.code_in(f"{REDIRECT}/?error=access_denied&state=s1")
    with pytest.raises(BadInput, match="no code"):
        consent.code_in(consent.url)


async def test_an_expired_code_says_to_start_again(shop, consent):
    code = shop.amazon.login.consent("eu", REDIRECT)
    shop.clock.advance(minutes=6)

    with pytest.raises(AuthRejected, match="five minutes"):
        await consent.refresh_token(code)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff[accounts.eu.ads]\r\nrefresh_token = 'old'  # Mine\r\n",
        "[accounts.eu]  # Mine\nads = { client_id = 'a' }\n",
        "[accounts.eu]  # Mine\nads.client_id = 'a'\nads.client_secret = 'b'\nregion = 'eu'\n",
        "[accounts.eu]  # Mine\nregion = 'eu'\n[ads]\n[accounts.na]\n[accounts.eu.ads]\nclient_id = 'a'",
        "# Mine\n",
    ],
)
def test_the_token_is_stored_in_any_layout_and_through_a_link(tmp_path, text):
    (tmp_path / "real").write_bytes(text.encode())
    (tmp_path / "link").symlink_to("real")

    store_token(tmp_path / "link", "eu", "Atzr|new", DAY)

    after = (tmp_path / "real").read_text("utf-8-sig")
    ads = tomllib.loads(after)["accounts"]["eu"]["ads"]
    assert (ads["refresh_token"], ads["consent_date"], "# Mine" in after) == ("Atzr|new", DAY, True)


def test_a_whole_table_in_the_environment_counts_as_overriding(monkeypatch):
    monkeypatch.setenv("SELLERFLOW_ACCOUNTS__EU__ADS", '{"refresh_token": "x"}')

    assert (overriding_variables("eu"), overriding_variables("na")) == (["SELLERFLOW_ACCOUNTS__EU__ADS"], [])
