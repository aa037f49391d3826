import gzip
import io
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sellerflow.errors import MalformedReport
from sellerflow.sources.ads.reporting.parse import read_rows, row_decoder

DECODER = row_decoder({"id": "campaignId", "name": "campaignName", "cost": "cost"}, {"id", "name"}, {"id"})
NAMES = st.text(st.sampled_from('{}[]",\\: aé🙂\n'), max_size=12)
ROWS = st.lists(st.tuples(st.integers(0, 2**64 - 1), NAMES, st.decimals(0, 10**18, places=2)), max_size=12)


def parse(text, chunk=1 << 19):
    file = io.BytesIO(gzip.compress(text, 1))
    return [(row.id, row.name, row.cost) for rows in read_rows(file, DECODER, chunk) for row in rows]


def document(rows, space="", escaped=False):
    objects = [
        f'{{"campaignId":{id},{space}"campaignName":{json.dumps(name, ensure_ascii=escaped)},"cost":{cost}}}'
        for id, name, cost in rows
    ]
    return f"{space}[{space}{f'{space},{space}'.join(objects)}{space}]{space}".encode()


@given(ROWS, st.integers(1, 200), st.sampled_from(["", " ", "\r\n\t"]), st.booleans())
def test_rows_come_out_exactly_wherever_the_chunks_are_cut(rows, chunk, space, escaped):
    parsed = parse(document(rows, space, escaped), chunk)

    assert [(id, name, Decimal(cost)) for id, name, cost in parsed] == rows


@given(ROWS, st.integers(1, 200), st.data())
def test_a_file_cut_short_anywhere_is_refused(rows, chunk, data):
    whole = document(rows)

    with pytest.raises(MalformedReport):
        parse(whole[: data.draw(st.integers(0, len(whole) - 1))], chunk)


@pytest.mark.parametrize("chunk", [1, 1000])
@pytest.mark.parametrize(
    "text",
    [
        b'{"campaignId":1}',
        b'[{"campaignId":1}{"campaignId":2}]',
        b'[{"campaignId":1},]',
        b'[{"campaignId":1}][{"campaignId":2}]',
        b'[{"campaignId":1}] x',
        b'[{"campaignId":1,"campaignName":"\xff"}]',
        b"[1]",
        b"null",
    ],
)
def test_anything_but_one_list_of_rows_is_refused(text, chunk):
    with pytest.raises(MalformedReport):
        parse(text, chunk)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: b'[{"campaignId":1,"campaignName":"' + b"x" * (3 << 20) + b'"}]', "limit of 1 MiB"),
        (lambda: b"[" + b" " * (3 << 20) + b"]", "limit of 1 MiB"),
        (lambda: b'[{"campaignId":1,"cost":' + b"[" * 100_000 + b"]" * 100_000 + b"}]", "nested"),
    ],
)
def test_a_file_past_a_limit_is_refused_by_name(text, cause):
    with pytest.raises(MalformedReport, match=cause):
        parse(text())


def test_a_gzip_bomb_of_valid_rows_is_refused_early():
    rows = gzip.compress((b'{"campaignId":1,"campaignName":"' + b"x" * 2000 + b'"},') * 4000)
    file = io.BytesIO(gzip.compress(b"[") + rows * 500)

    with pytest.raises(MalformedReport, match="200 times its size"):
        for _ in read_rows(file, DECODER):
            pass

    assert file.tell() < len(rows) * 20
