"""A price file gives the same changes, notes and faults whether or not it is first read by column."""

import random
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from sellerflow.errors import BadInput
from sellerflow.feeds.inputs.reading import read_snapshot
from sellerflow.feeds.model.change import Prices
from sellerflow.files import delimited, tables
from sellerflow.settings import Account

ACCOUNT = Account(region="eu", seller_id="A1", marketplaces=["DE", "FR", "GB"])
NOW = datetime(2099, 1, 10, tzinfo=UTC)
USUAL = {
    "sku": [f"S{number}" for number in range(300)],
    "marketplace": ["DE", "FR", "GB", "de", " DE", ""],
    "price": ["20", "20.50", '"7,25"', " 3.5 ", '""', ""],
    "min_price": ["", "", " ", "1", " clear"],
    "as_of": ["", "2027-01-02 10:00", " 2027-01-03", "2027-01-02T09:00Z"],
    "title": ["", "Rug", '"Rug, red"', '12" rug', '"a ""big"" rug"'],
}
ODD = [
    *(
        "",
        " ",
        "sku",
        "S1",
        "IT",
        "Total",
        "5 €",
        "£5",
        "0",
        "1.234",
        "clear",
        "01/02/2027",
        "31/01/2027",
        "a\\b",
    ),
    *('"', '"open', '"two\nlines"', '"a\tb"', '"closed" early', "one,more", "\u200b", "x\n", "x\n\n,,\n"),
    *(' "5"', ' "a,b"', '\ufeff"5"', "x\r", " S1", "Ä1", "NULL", "N/A", "007", '"S""1"', "x\n \n"),
]


def write(path, draw):
    names = ["sku", "marketplace", "price", *draw.sample(["min_price", "as_of", "title"], draw.randrange(4))]
    draw.shuffle(names)
    rows = [[draw.choice(USUAL[name]) for name in names] for _ in range(draw.choice([0, 12, 12, 60]))]
    for _ in range(draw.randrange(3) if rows else 0):
        draw.choice(rows)[draw.randrange(len(names))] = draw.choice(ODD)
    rows.insert(draw.randint(0, len(rows)), draw.choice([[], [""] * len(names), names, *rows[:2]]))
    titles = draw.choice([[], [], [["Preise für März"], []]])
    text = draw.choice(["\n", "\r\n", "\r"]).join(map(draw.choice(",;\t|").join, [*titles, names, *rows]))
    path.write_bytes(text.encode(draw.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]), "replace"))


def read(path, *, by_column):
    """The outcome, and how many prices were read by column."""
    snapshot = read_snapshot(
        "price", path, ACCOUNT, now=NOW, zone=ZoneInfo("Europe/Berlin"), marketplace="FR"
    )
    snapshot.former_marketplaces = frozenset({"IT"})
    plain = []
    try:
        for columns in snapshot.by_column if by_column else ():
            plain += zip(*(each.to_pylist() for each in columns), strict=True)
        rest = [
            (each.marketplace, each.sku, Prices.json(each.values), Prices.time(each.as_of))
            for each in snapshot.changes
        ]
    except BadInput as error:
        return str(error), len(plain)
    return (plain + rest, snapshot.notes, snapshot.skipped), len(plain)


def test_both_ways_agree_on_files_with_odd_cells_and_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "COLUMNS_FROM", 4)
    draw, path, kinds = random.Random(1), tmp_path / "prices.csv", Counter()
    for _ in range(300):
        write(path, draw)
        outcome, plain = read(path, by_column=True)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_each_line_is_a_row", lambda *_: False)
            assert outcome == read(path, by_column=False)[0], path.read_bytes()
        kinds["refused" if isinstance(outcome, str) else "by column" if plain else "by row"] += 1
    assert min(kinds["refused"], kinds["by column"], kinds["by row"]) > 20
