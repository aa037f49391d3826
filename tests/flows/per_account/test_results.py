from prefect.states import Cancelled, Completed, Failed

from flows.per_account.results import state_of_accounts, summarise_accounts
from flows.support.causes import new_failures

DONE = Completed(message="2 of 2 pulls done.")
QUEUED = Failed(name="StillQueued", message="the report is still queued [ben DE SP campaigns]")


def outage(*accounts):
    return {name: Failed(message=f"Amazon answered 500 [{name} DE SP campaigns]") for name in accounts}


def test_a_failure_names_its_accounts_and_gives_each_cause_once():
    ends = {"ben": QUEUED, "anna": DONE, "eve": Failed(message="its run crashed")} | outage("dan", "cara")
    state = state_of_accounts(ends)
    assert state.name == "Failed"
    assert state.message.splitlines() == [
        "3 accounts failed [cara, dan, eve]",
        "Amazon answered 500 [cara, dan]",
        "its run crashed [eve]",
        "the report is still queued [ben DE SP campaigns]",
    ]


def test_a_hundred_accounts_with_one_cause_fit_in_an_alert():
    message = state_of_accounts(outage(*(f"seller-{number}" for number in range(100)))).message
    assert message.startswith("100 accounts failed [seller-0, ") and len(message) < 1200


def test_the_same_cause_in_other_accounts_is_not_new():
    earlier, later = (state_of_accounts(outage(*names)).message for names in (["anna"], ["ben", "cara"]))
    assert new_failures(later, [earlier]) == []


def test_a_files_problems_stay_under_their_line():
    failure = "record anna price: the file has 1 problem\n  line 2: no price"
    state = state_of_accounts({"anna": Failed(message=failure)})
    assert state.message == f"1 account failed [anna]\n{failure}"


def test_a_queued_report_or_a_cancelled_run_does_not_alert():
    assert state_of_accounts({"anna": DONE, "ben": QUEUED}).name == "StillQueued"
    ends = {"anna": DONE, "ben": Cancelled()}
    assert state_of_accounts(ends).message == "1 of 2 accounts done."
    assert state_of_accounts(ends).is_completed()
    assert summarise_accounts(ends).grids[0].rows[0] == ("ben", "Cancelled", "")
