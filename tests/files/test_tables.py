import io
import zipfile

import openpyxl
import pytest

from sellerflow.files import limits
from sellerflow.files.cells import parse_identifier
from sellerflow.files.layout import Layout
from sellerflow.files.numbers import parse_whole
from sellerflow.files.problems import InputError, Problems
from sellerflow.files.tables import read_table

LAYOUT = Layout({"sku": ["seller-sku"], "quantity": [], "lead_time": []}, required=["sku", "quantity"])
CLEAN = "sku,quantity\n007,5\nÅÄÖ-É,12\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        problems = Problems(name)
        rows = [
            (row, problems.parse(row, "sku", parse_identifier, sku), problems.parse(row, "n", parse_whole, n))
            for row, (sku, n, _) in read_table(path, LAYOUT, problems)
        ]
        problems.raise_any()
        return rows

    return read


def workbook(*sheets, formats=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for cell, picture in (formats or {}).items():
        sheet[cell].number_format = picture
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def repacked(data, old, new):
    source = zipfile.ZipFile(io.BytesIO(data))
    assert old in source.read("xl/worksheets/sheet1.xml")
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return saved.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "line_end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")])
def test_every_save_gives_the_same_rows(read, encoding, separator, line_end):
    content = CLEAN.replace(",", separator).replace("\n", line_end).encode(encoding)
    assert read(content) == [(2, "007", 5), (3, "ÅÄÖ-É", 12)]


def test_titles_blank_rows_and_a_repeated_header_are_skipped_but_counted(read):
    content = 'sep=;\nStock, by SKU\n\n Seller SKU ;QUANTITY;;\n="007";5\n;;\nSeller SKU;QUANTITY\nB; 12 ;;\n'
    assert read(content) == [(5, "007", 5), (8, "B", 12)]


def test_a_quote_in_a_reports_title_swallows_no_row(read):
    report = 'item-name\tseller-sku\tquantity\tpending-quantity\n"Best mat\tA\t1\t0\nRuler 12"\tB\t2\t0\n'
    assert read(report) == [(2, "A", 1), (3, "B", 2)]


def test_a_cell_may_span_lines(read):
    assert read('sku,note,quantity\nA,"one\ntwo",1\nB,,2\n') == [(2, "A", 1), (3, "B", 2)]


def test_a_workbooks_numbers_read_as_they_are_shown(read):
    rows = [["Stock"], [], ["SKU", "Quantity"], [7, 5.0], [12345, 1], [4006381333931, 2, None, "a note"]]
    data = workbook([["Read me"]], rows, formats={"A4": "00000", "A5": "000\\-000"})
    assert read(data, "file.xlsx") == [(4, "00007", 5), (5, "012-345", 1), (6, "4006381333931", 2)]


def test_a_formula_reads_as_its_saved_result_and_is_refused_without_one(read):
    data = workbook([["sku", "quantity"], ["A", "=2+3"]])
    with pytest.raises(InputError, match=r"row 2.*no saved result"):
        read(data)
    assert read(repacked(data, b"</f><v />", b"</f><v>5</v>")) == [(2, "A", 5)]


REFUSALS = {
    "the file is empty": lambda: "",
    "column quantity: is missing": lambda: "sku,Bestand\nA,1\n",
    "'lead_tiem' looks like a misspelling": lambda: "sku,quantity,lead_tiem\nA,1,2\n",
    "column sku: is there twice": lambda: "sku,seller-sku,quantity\nA,B,1\n",
    "row 2: has 3 cells under a header of 2": lambda: "sku,quantity\nA,1,200\n",
    "row 3: ends after 1": lambda: "sku,quantity\nA,1\nB",
    "row 2: a quoted cell is not closed": lambda: 'sku,quantity\n"A,1\nB,2\n',
    "a spreadsheet has shortened": lambda: "sku;quantity\n1,23E+11;1\n",
    "loses its last digits": lambda: workbook([["sku", "quantity"], [1234567890123456789, 1]]),
    "several sheets": lambda: workbook([["sku", "quantity"]], [["sku", "quantity"]]),
    "damaged": lambda: workbook([["sku", "quantity"]])[:900],
    "xls workbook": lambda: b"\xd0\xcf\x11\xe0" + bytes(100),
    "not a text file": lambda: b"\x89PNG\0\0",
    "unpacks to": lambda: repacked(workbook([["sku"]]), b"<sheetData>", b"<sheetData>" + b" " * 20_000_000),
    "row 2: the row is longer": lambda: "sku,quantity\n" + '"a\n",' * 300_000,
    "more than 2,000,000 rows": lambda: "sku,quantity\n" + "A,1\n" * 2_000_100,
    "more than 16,384 columns": lambda: "sku,quantity" + ",x" * 17_000,
    "and at least 980 more": lambda: "sku,quantity\n" + "A,x\n" * 5000,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_bad_file_is_refused_with_its_cause(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSALS[cause]())


JSON_REFUSALS = {
    "cut short": '[{"sku": "A", "quantity": 1},',
    "row 2: is not valid JSON": '{"sku": "A", "quantity": 1}\n{"sku": }',
    "there twice": '{"sku": "A", "quantity": 1, "quantity": 2}',
    "row 1: must be an object": "[5]",
    "nested more than": "[" * 100_000,
    "the row is longer": '{"sku": "' + "A" * 3_000_000 + '"}',
}


@pytest.mark.parametrize("cause", JSON_REFUSALS)
def test_bad_json_is_refused_with_its_cause(read, cause):
    with pytest.raises(InputError, match=cause):
        read(JSON_REFUSALS[cause], "file.json")


def test_json_longer_than_a_rows_limit_is_read_whole(read):
    lines = [f'{{"sku": "S{n}", "quantity": {n}, "note": "{"x" * 9000}"}}' for n in range(1, 501)]
    expected = [(n, f"S{n}", n) for n in range(1, 501)]
    assert read("\n".join(lines), "file.jsonl") == read(f"[{','.join(lines)}]", "file.json") == expected


def test_a_huge_or_missing_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(201_000_000)
    for name, cause in [("huge.csv", "larger than 200 MB"), ("absent.csv", "No such file")]:
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / name, LAYOUT, Problems(name))


BARE_QUOTES = [
    ['"Best mat', "Basket", 'Ruler 12"'],
    ['"Best" mat', "Basket", "Ruler"],
    ["Mat", '"Basket', "Ruler"],
    ['"Mat', '"Basket', '"Ruler'],
    ['"Mat', 'Basket 12"', '"Ruler 6"""'],
]


@pytest.mark.parametrize("titles", BARE_QUOTES)
@pytest.mark.parametrize("line", ["{0}\t{1}\t{2}", "{1}\t{2}\t{0}", '{0}\t{1}\t{2}\twide 3"'])
def test_a_stray_quote_swallows_no_row_whatever_the_header(read, titles, line):
    rows = [("Titel", "sku", "quantity"), *zip(titles, "ABC", (1, 2, 3), strict=True)]
    assert read("\n".join(line.format(*row) for row in rows)) == [(2, "A", 1), (3, "B", 2), (4, "C", 3)]


@pytest.mark.parametrize("separator", ",;|")
def test_a_quote_that_joins_rows_of_a_csv_is_refused(read, separator):
    with pytest.raises(InputError, match="row 2: a quote joins this line to the next 1"):
        read('title,sku,quantity\n"Mat,A,1\nRuler 12",B,2\n'.replace(",", separator))


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("note", ["soft, warm\nred, blue, green\nwool, silk", "<ul>\n\t\t<li>a</li>\n</ul>"])
@pytest.mark.parametrize("line", ["{0}|{1}|{2}", "{1}|{0}|{2}", "{1}|{2}|{0}"])
def test_prose_over_several_lines_is_still_one_cell(read, separator, note, line):
    rows = [("note", "sku", "quantity"), (f'"{note}"', "A", 1), ("", "B", 2)]
    text = "\n".join(line.replace("|", separator).format(*row) for row in rows)
    assert read(text) == [(2, "A", 1), (3, "B", 2)]


def test_rows_that_a_spreadsheet_swallowed_into_a_cell_are_noticed(read):
    cell = "Mat\tA\t1\nBasket\tB\t0\nRuler 12"
    for saved in (
        f'title;sku;quantity\n"{cell}";C;9\n',
        workbook([["title", "sku", "quantity"], [cell, "C", 9]]),
    ):
        with pytest.raises(InputError, match="row 2: a cell holds other rows"):
            read(saved)


@pytest.mark.parametrize(
    ("name", "top", "row", "end", "encoding"),
    [
        ("a.csv", "sku,quantity\n", "A,1\n", "", "utf-8"),
        ("a.csv", "Stock\r\n\r\nsku;quantity\r\n", "上;1\r\n", "\r\n;\r\n", "utf-16"),
        ("a.csv", "sku,quantity", '\r"A",1', "", "cp1252"),
        ("a.jsonl", "", '{"sku": "A", "quantity": 1, "tags": [{}, {}]}\n\n', "", "utf-8-sig"),
        ("a.json", '[{"sku": "A", "quantity": 1}', ',{"sku": "A", "quantity": 1}', "]", "utf-8"),
    ],
)
def test_one_row_past_the_limit_is_refused_before_any_is_read(
    tmp_path, monkeypatch, name, top, row, end, encoding
):
    monkeypatch.setattr(limits, "MAX_ROWS", 5000)
    path, rows = tmp_path / name, 5000 - top.count("{")
    path.write_bytes((top + row * rows + end).encode(encoding))
    assert len(list(read_table(path, LAYOUT, Problems(name)))) == 5000
    path.write_bytes((top + row * (rows + 1) + end).encode(encoding))
    with pytest.raises(InputError, match=limits.TOO_MANY_ROWS):
        read_table(path, LAYOUT, Problems(name))
