"""Business pages made from given figures, for shops that are too odd or too large to simulate."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.health.verdict import Health
from sellerflow.profit.statement import AMOUNTS, Line, Part
from sellerflow.report.business.contents import Business, build_result
from sellerflow.report.contents import Report
from sellerflow.report.rendering import render_page

LAST_DAY = date(2026, 10, 29)
"""A Thursday."""
HOSTILE = "</svg></td>\"'><img src=x id=planted><script>document.title='ran'</script>{{7*7}}&amp;"


def line(key=None, currency="EUR", *, complete=True, lacks_cost=False, **given):
    amounts = {name: None if (value := given.get(name, 0)) is None else Decimal(value) for name in AMOUNTS}
    lacks_cost = lacks_cost or amounts["cost_of_goods"] is None
    counts = {"units": int(amounts["sales"] // 25), "units_refunded": 0, "tax": Decimal()}
    return Line(key=key, currency=currency, complete=complete, lacks_cost=lacks_cost, **counts, **amounts)


def part(*lines):
    amounts = {name: sum(getattr(each, name) or 0 for each in lines) for name in AMOUNTS}
    if all(each.cost_of_goods is None for each in lines):
        amounts["cost_of_goods"] = None
    lacks_cost = any(each.lacks_cost for each in lines)
    return Part(line(None, lines[0].currency, lacks_cost=lacks_cost, **amounts), lines)


def monday(weeks_ago):
    return str(LAST_DAY - timedelta(days=LAST_DAY.weekday(), weeks=weeks_ago))


def awkward_result(currency, scale, ads=1):
    """Twenty stores, thirteen weeks of which some lose, and SKUs that are long, hostile or without a cost."""

    def trade(key, index, **changes):
        size = Decimal(scale) * (20 + index * 7 % 23) / 20
        shares = {
            "sales": 100,
            "promotions": -2,
            "refunds": -4,
            "fees": -30,
            "storage": -1,
            "reimbursements": 1,
        }
        shares |= {"advertising": -ads * (5 + index * 11 % 43), "cost_of_goods": -28}
        return line(key, currency, **{name: size * share / 100 for name, share in shares.items()} | changes)

    names = [HOSTILE, "W" * 40, "\N{RIGHT-TO-LEFT OVERRIDE}abc", "=1+1", *(f"SKU-{n}" for n in range(7))]
    skus = part(
        *(trade(name, index) for index, name in enumerate(names)), trade("NEW", 1, cost_of_goods=None)
    )
    stores = [trade(code, index) for index, code in enumerate(list(MARKETPLACES)[:20])]
    before = part(*(trade(each.key, index + 3) for index, each in enumerate(stores)))
    weeks = part(*(trade(monday(age), age, complete=age > 1) for age in range(12, -1, -1)))
    return build_result(skus, part(*stores), (part(*stores), before), weeks, LAST_DAY, frozenset())


def render(*results, verdicts=(), **business):
    health = Health(datetime(2026, 10, 30, 6, tzinfo=UTC), verdicts)
    return render_page(Report(health, ZoneInfo("UTC"), (), Business("The last 30 days", results, **business)))
