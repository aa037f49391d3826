"""Which two failures count as the same cause."""

import pytest

from flows.support.causes import new_failures
from sellerflow.feeds.model.results import describe_internal_error

SAME = [
    (
        "Amazon answered 500 for a report [eu DE SP campaigns 2027-01-03 to 2027-01-09 and 3 more]",
        "Amazon answered 500 for a report [eu FR SB campaigns 2027-01-10]",
    ),
    (
        "report 3f2b8c1e-9a4d-4e6f-8b21-0c5d7e9f1a23 failed at 2027-01-04T06:03:11Z",
        "report abcdefab-1a4d-4e6f-9b21-ffffffe9f1a2 failed at 2027-01-05T06:10:59Z",
    ),
    (
        "send eu: feed 50001018734 has no result after 45 min",
        "send eu: feed 50001018901 has no result after 2 h",
    ),
    (
        f"send eu: ({describe_internal_error(['MUG'])})",
        f"send eu: ({describe_internal_error(['CUP', 'PLATE'])})",
    ),
    ("send eu: Amazon refuses to read [MUG]: no access", "send eu: Amazon refuses to read [CUP]: no access"),
    ("record eu price: 1 row is wrong", "record eu price: 1,204 rows are wrong"),
    ("refused (request 8ZK4M2Q7XW19PLD3RT5A)", "refused (request QQ71B0C9D8E7F6G5H4JK)"),
    (
        "a.csv cannot be used:\n  row 2, column price: 'cheap' is not a number",
        "a.csv cannot be used:\n  row 9, column price: 'n/a' is not a number\n  and 4 more",
    ),
]
DIFFERENT = [
    ("a.csv cannot be used:\n  it is empty", "a.csv cannot be used:\n  it cannot be read"),
    ("a.csv cannot be used:\n  it is empty", "b.csv cannot be used:\n  it is empty"),
    ("Amazon answered 500 for a report [eu DE]", "Amazon answered 403 for a report [eu DE]"),
    ("the download link was refused (403)", "the download link was refused (404)"),
    ("send shop1: the token was refused", "send shop2: the token was refused"),
    ("send amazon-germany-1: the token was refused", "send amazon-germany-2: the token was refused"),
    ("send store-2024: the token was refused", "send store-2025: the token was refused"),
    ("record eu price: the file is missing", "record eu inventory: the file is missing"),
    ("Postgres is not available", "Postgres refused the password"),
    ("unexpected KeyError at load.py:12", "unexpected KeyError at load.py:90"),
]


@pytest.mark.parametrize(("earlier", "later"), SAME)
def test_dates_counts_ids_and_pull_names_make_no_new_cause(earlier, later):
    assert new_failures(later, [earlier]) == []


@pytest.mark.parametrize(("earlier", "later"), DIFFERENT)
def test_another_status_account_source_or_error_is_a_new_cause(earlier, later):
    assert new_failures(later, [earlier]) == [later]


def test_a_new_cause_is_found_among_known_ones_and_one_that_ends_is_no_news():
    assert new_failures("no token\nno file\nno disk", ["no token", "no disk"]) == ["no file"]
    assert new_failures("no disk", ["no token\nno disk"]) == []
