from datetime import timedelta
from decimal import Decimal
from functools import partial

import pytest
from sp_api.api.finances.finances_v0 import FinancesV0

GROUPS = "/finances/v0/financialEventGroups"


@pytest.fixture
def list_groups(seller):
    seller.amazon.trade.orders_per_day = 1

    def list_(days_after, days_before=None, **more):
        ages = {
            "FinancialEventGroupStartedAfter": days_after,
            "FinancialEventGroupStartedBefore": days_before,
        }
        span = {name: (seller.caller.now - timedelta(age)).isoformat() for name, age in ages.items() if age}
        return seller.send("GET", GROUPS, params=span | more)

    return list_


def totals(answer):
    groups = answer.json(parse_float=Decimal)["payload"]["FinancialEventGroupList"]
    return {group["FinancialEventGroupId"]: group["OriginalTotal"]["CurrencyAmount"] for group in groups}


def test_groups_are_chosen_by_when_they_opened_and_a_long_span_lists_none(seller, list_groups):
    now = seller.caller.now
    true = seller.amazon.trade.payouts("eu", since=now - timedelta(30))
    assert totals(list_groups(30)) == {each.id: each.total for each in true}
    newest = (now - max(each.opened_at for each in true)) / timedelta(1)
    assert totals(list_groups(newest)) and not totals(list_groups(newest - 0.001))
    assert len(totals(list_groups(30, newest))) < len(true)
    assert not totals(list_groups(190, 9))


def test_a_later_page_has_wrong_totals_and_needs_the_same_arguments(list_groups):
    true, first = totals(list_groups(30)), list_groups(30, MaxResultsPerPage=2)
    token = first.json()["payload"]["NextToken"]
    second = totals(list_groups(30, MaxResultsPerPage=2, NextToken=token))
    assert totals(first).items() < true.items()
    assert second and all(total != true[key] for key, total in second.items())
    assert list_groups(31, MaxResultsPerPage=2, NextToken=token).status_code == 400


def test_bad_requests_are_refused(seller, list_groups):
    refused = [
        list_groups(None),
        list_groups(0.001),
        list_groups(5, 6),
        list_groups(5, MaxResultsPerPage=101),
    ]
    assert {answer.status_code for answer in refused} == {400}
    assert "retention period: 365" in list_groups(366, 300).text
    seller.state.roles["eu"].remove("Finance and Accounting")
    assert list_groups(5).status_code == 403


def test_answers_match_amazons_schema(checker, list_groups):
    check = partial(checker("financesV0.json"), "listFinancialEventGroups")
    page = check(list_groups(45, MaxResultsPerPage=5)).json()["payload"]
    groups = page["FinancialEventGroupList"]
    assert page["NextToken"] and {group["ProcessingStatus"] for group in groups} == {"Open", "Closed"}
    assert max(map(len, groups)) == 11, "some group has every field"
    check(list_groups(None), 400)


def test_a_client_that_others_wrote_lists_groups_page_by_page(seller, connect):
    finances, since = connect(FinancesV0), seller.caller.now - timedelta(30)
    arguments = {"FinancialEventGroupStartedAfter": since.isoformat(), "MaxResultsPerPage": 3}
    first = finances.list_financial_event_groups(**arguments)
    second = finances.list_financial_event_groups(**arguments, NextToken=first.next_token)
    served = first.payload["FinancialEventGroupList"] + second.payload["FinancialEventGroupList"]
    true = seller.amazon.trade.payouts("eu", since=since)
    assert {group["FinancialEventGroupId"] for group in served} == {each.id for each in true}
