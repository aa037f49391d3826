"""Deferred money counts once although neither of its two rows links to the other."""

from datetime import date

import pytest

from sellerflow.core.days import Window
from tests.support.settlements import days_ago, days_asked, money, serve, stored
from tests.support.shop import failures

pytestmark = pytest.mark.slow

DEFERRED_ON, RELEASED_ON, BETWEEN = date(2025, 2, 3), date(2025, 2, 12), date(2025, 2, 5)
STATUS = {"held": "DEFERRED", "was": "DEFERRED_RELEASED", "paid": "RELEASED"}


@pytest.fixture
def shop(open_shop):
    return open_shop(apis=["sp_api"], settlements={"history_days": 3, "lookback_days": 3})


def row(name, day, amount=10, kind="Shipment", **ids):
    return day, {
        "transactionId": name,
        "transactionStatus": STATUS[name.split()[0]],
        "transactionType": kind,
        "totalAmount": money(amount),
        "relatedIdentifiers": [
            {"relatedIdentifierName": f"{key.upper()}_ID", "relatedIdentifierValue": value}
            for key, value in ids.items()
        ],
    }


def by_day(rows):
    return {day: [each for its_day, each in rows if its_day == day] for day, _ in rows}


def counted(shop):
    return {each.transaction_id for each in shop.query("SELECT * FROM analytics.settlements_accrual")}


async def test_accrual_totals_are_right_without_links(shop):
    finances = shop.amazon.sp_api.finances
    finances.links, finances.deferred_share = False, 0.5
    shop.configure(settlements={"history_days": 25})
    await shop.night()
    assert not shop.query("SELECT FROM raw.settlement_events WHERE deferred_transaction_id IS NOT NULL")
    start = days_ago(shop, 14)
    true = finances.totals(start, days_ago(shop, 0), "accrual", transfers=False)
    assert true != finances.totals(start, days_ago(shop, 0), transfers=False)
    assert {key: total for key, total in stored(shop, "accrual").items() if key[3] >= start} == true


async def test_only_a_release_is_left_out(shop):
    kept = [
        row("was by shipment", DEFERRED_ON, shipment="s"),
        row("was by refund", DEFERRED_ON, -4, "Refund", refund="r"),
        row("held and not read since", DEFERRED_ON, order="1", shipment="a"),
        row("was one of two parcels", DEFERRED_ON, order="2", shipment="b"),
        row("paid as the other parcel", BETWEEN, order="2", shipment="c"),
        row("was one of two refunds", DEFERRED_ON, -4, "Refund", order="3", shipment="d", refund="e"),
        row("paid as the other refund", BETWEEN, -4, "Refund", order="3", shipment="d", refund="f"),
        row("was adjusted", DEFERRED_ON, order="4", shipment="g"),
        row("paid with another amount", BETWEEN, 1, order="4", shipment="g"),
        row("paid as another type", BETWEEN, 10, "Adjustment", order="4", shipment="g"),
        row("paid for another order in the parcel", BETWEEN, order="5", shipment="g"),
        row("paid before its like was held", DEFERRED_ON, order="6"),
        row("was between two equal ones", BETWEEN, order="6"),
        row("paid z after the release", RELEASED_ON, order="6"),
        row("held with no id to show a release", DEFERRED_ON, order="7"),
        row("paid beside a held one", BETWEEN, order="7"),
        row("was linked", DEFERRED_ON, order="8"),
        row("paid beside a linked pair", BETWEEN, order="8"),
        row("was twice 1", DEFERRED_ON, order="9"),
        row("was twice 2", BETWEEN, order="9"),
        row("paid of a sale before the history", RELEASED_ON, order="10", shipment="h"),
        row("was with no ids", DEFERRED_ON),
        row("paid with no ids", BETWEEN),
    ]
    releases = [
        row("paid 1", RELEASED_ON, shipment="s"),
        row("paid 2", RELEASED_ON, -4, "Refund", refund="r"),
        row("paid 3", RELEASED_ON, order="1", shipment="a"),
        row("paid 4", RELEASED_ON, order="2", shipment="b"),
        row("paid 5", RELEASED_ON, -4, "Refund", order="3", shipment="d", refund="e"),
        row("paid 6", RELEASED_ON, order="4", shipment="g"),
        row("paid 7", RELEASED_ON, order="6"),
        row("paid 8", RELEASED_ON, order="8", deferred_transaction="was linked"),
        row("paid 9", RELEASED_ON, order="9"),
        row("paid 10", RELEASED_ON, order="9"),
    ]
    serve(shop, by_day(kept + releases))
    assert not failures(await shop.backfill(Window(DEFERRED_ON, RELEASED_ON)))
    assert counted(shop) == {each["transactionId"] for _, each in kept}

    # Amazon drops a deferred transaction, so its release is all that is left of that money.
    serve(shop, by_day(kept[1:]))
    await shop.backfill(Window(DEFERRED_ON, DEFERRED_ON))
    assert counted(shop) == {"paid 1", *(each["transactionId"] for _, each in kept[1:])}


@pytest.fixture
def before_the_upgrade(shop, before_migration_0009):
    """Two equal parcels of one order, of which one was deferred, and a linked pair on other days."""
    shop.query("""
        INSERT INTO raw.settlement_events (transaction_id, status, day, order_id, release_transaction_id,
            deferred_transaction_id, posted_at, account, transaction_type, amount, is_payout, first_seen_at, changed_at,
            fingerprint)
        SELECT *, day, 'eu', 'Shipment', 10, false, day, day, ''
        FROM (VALUES
            ('was', 'DEFERRED_RELEASED', date '2025-02-03', '1', NULL, NULL),
            ('paid at once', 'RELEASED', '2025-02-05', '1', NULL, NULL),
            ('paid later', 'RELEASED', '2025-02-12', '1', NULL, NULL),
            ('was linked', 'DEFERRED_RELEASED', '2025-03-01', '2', 'paid linked', NULL),
            ('paid linked', 'RELEASED', '2025-03-09', '2', NULL, 'was linked')
        ) AS old (id, status, day, order_id, release_id, deferred_id);
        INSERT INTO sellerflow.settlement_days SELECT account, day, '2025-04-01' FROM raw.settlement_events;
        CREATE VIEW public.theirs AS SELECT * FROM analytics.settlements_accrual
    """)
    # The installation has read every day since, so that no old day is asked for as a gap.
    shop.query(
        """
        WITH source AS (
            INSERT INTO sellerflow.sources (kind, owner, product, report, first_seen_at, tracked_from)
            VALUES ('settlements', 'eu', %s, 'transactions', '2025-04-01', '2025-02-03')
            RETURNING id, tracked_from
        )
        INSERT INTO sellerflow.coverage (source_id, day, requested_at, origin)
        SELECT id, day, %s, 'finances' FROM source, generate_series(tracked_from, %s, interval '1 day') AS day
        """,
        shop.settings.accounts["eu"].stored_seller_key,
        shop.clock.now(),
        days_ago(shop, 4),
    )
    assert shop.query("SELECT sum(amount) FROM theirs") == [(40,)]


def old_days_asked(shop):
    return sorted(day for day in days_asked(shop) if day.year == 2025)


@pytest.mark.parametrize("run", ["night", "backfill"])
async def test_an_upgrade_reads_the_affected_days_again_once(shop, before_the_upgrade, run):
    rows = [
        row("was", DEFERRED_ON, order="1", shipment="a"),
        row("paid at once", BETWEEN, order="1", shipment="b"),
        row("paid later", RELEASED_ON, order="1", shipment="a"),
    ]
    serve(shop, by_day(rows))
    assert not failures(await getattr(shop, run)())
    assert old_days_asked(shop) == [DEFERRED_ON, BETWEEN, RELEASED_ON]
    assert counted(shop) == {"was", "paid at once", "was linked"}
    assert not failures(await shop.night()) and not old_days_asked(shop)


@pytest.mark.parametrize("answer", ["nothing", "400", "500"])
async def test_a_day_that_amazon_does_not_give_again_keeps_its_rows_and_counts_once(
    shop, before_the_upgrade, answer
):
    shop.configure(settlements={"retries": 0})
    await shop.backfill(Window(days_ago(shop, 3), days_ago(shop, 0)))
    serve(shop, {})
    if answer != "nothing":
        shop.amazon.faults.add("list_transactions", "error", status=int(answer))
    assert bool(failures(await shop.backfill())) == (answer == "500")
    assert shop.query("SELECT sum(amount) FROM theirs WHERE day < '2026-01-01'") == [(30,)]

    shop.amazon.faults.clear()
    shop.amazon.sp_api.finances.edit_page = None
    days_asked(shop)
    assert not failures(await shop.night())
    assert old_days_asked(shop) == ([DEFERRED_ON, BETWEEN, RELEASED_ON] if answer == "500" else [])


async def test_a_transaction_without_an_id_keeps_the_one_that_the_release_made(shop):
    day = date(2026, 10, 30)
    for more in ({}, {"relatedIdentifiers": row("paid", day, shipment="a")[1]["relatedIdentifiers"]}):
        serve(shop, {day: [{"totalAmount": money(1), **more}]})
        await shop.backfill(Window(day, day))
        shop.clock.advance(minutes=1)
        assert counted(shop) == {"sellerflow-adf277742d7d82b317567b38-1"}
    assert shop.query("SELECT shipment_id FROM raw.settlement_events") == [("a",)]
