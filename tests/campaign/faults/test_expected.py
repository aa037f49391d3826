from collections import Counter
from types import SimpleNamespace

import pytest

from tests.campaign.faults.expected import FEED_EVENTS, INJECTED_FAULTS, ONLY_ON_THE_INJECTED_CLOCK
from tests.campaign.plugin import FaultCounts


@pytest.mark.parametrize(
    ("nights", "lacking", "status"),
    [
        (8, set(), pytest.ExitCode.OK),
        (8, {"429"}, pytest.ExitCode.TESTS_FAILED),
        (7, {"429"}, pytest.ExitCode.OK),
    ],
)
def test_a_campaign_of_enough_seeds_fails_if_a_kind_of_fault_never_occurred(nights, lacking, status):
    plugin, session = FaultCounts(), SimpleNamespace(exitstatus=pytest.ExitCode.OK)
    night = ("night_seed", Counter(INJECTED_FAULTS - lacking))
    feeds = ("feed_seed", Counter(FEED_EVENTS | ONLY_ON_THE_INJECTED_CLOCK))

    for counts in [night] * nights + [feeds] * 4:
        plugin.pytest_runtest_logreport(
            SimpleNamespace(when="call", user_properties=[("fault_counts", counts)])
        )
    plugin.pytest_sessionfinish(session)

    assert session.exitstatus == status
