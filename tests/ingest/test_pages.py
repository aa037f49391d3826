from datetime import timedelta

import pytest

from sellerflow.errors import AnswerLost, MalformedReport, Refused
from sellerflow.ingest.pages import Pager

EXPIRED = Refused("Amazon answered 400: InvalidInput")


@pytest.fixture
def read(clock):
    """Reads a listing that gives these answers in turn. `read.tokens` holds the token of each call."""

    async def read_(*answers):
        async def get_page(token):
            read_.tokens.append(token)
            if isinstance(answer := answers[len(read_.tokens) - 1], Exception):
                raise answer
            return answer

        read_.tokens, second = [], timedelta(seconds=1)
        return await Pager(clock, first_pause=second, max_wait=second, max_pages=3).read(get_page)

    return read_


async def test_a_listing_may_reach_the_limit_of_pages_and_not_pass_it(read):
    assert await read(([1], "a"), ([], "b"), ([2], None)) == [[1], [], [2]]
    with pytest.raises(MalformedReport, match="limit of 3 pages"):
        await read(([1], "a"), ([], "b"), ([2], "c"))


async def test_a_restart_forgets_the_earlier_pages_and_their_tokens(read):
    assert await read(([1], "a"), ([2], "b"), EXPIRED, ([3], "a"), ([4], None)) == [[3], [4]]
    assert read.tokens == [None, "a", "b", None, "a"]


@pytest.mark.parametrize(
    ("answers", "error", "cause"),
    [
        ([([1], "a"), EXPIRED] * 4, AnswerLost, "token ran out.*InvalidInput"),
        ([([1], "a"), *[AnswerLost("503")] * 3], AnswerLost, "503"),
        ([([1], "a"), ([2], "b"), ([1], "a")], MalformedReport, "circle"),
        ([([1], "a"), Refused("404", 404)], Refused, "404"),
        ([EXPIRED], Refused, "400"),
        ([AnswerLost("503")], AnswerLost, "503"),
    ],
)
async def test_a_listing_that_cannot_be_finished_fails_after_a_bounded_number_of_calls(
    read, answers, error, cause
):
    with pytest.raises(error, match=cause):
        await read(*answers)
    assert len(read.tokens) == len(answers)
