from datetime import timedelta

import pytest

from sellerflow.core.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        (90, 90),
        (0.25, 0.25),
        ("1.5", 1.5),
        ("30m", 1800),
        ("26 Hours", 93600),
        ("1h30m", 5400),
        ("2d", 172800),
        (0, 0),
    ],
)
def test_durations_are_read_and_written_back_exactly(written, seconds):
    duration = parse_duration(written)

    assert duration == timedelta(seconds=seconds) == parse_duration(format_duration(duration))
