"""The schema page and the database's comments describe every table, view and column."""

import re

import pytest

from tests.support.paths import ROOT

PAGE = (ROOT / "docs/reference/schema.md").read_text()
COLUMNS = """
    SELECT nspname || '.' || relname AS relation, obj_description(c.oid, 'pg_class') AS about,
           attname AS name, col_description(c.oid, attnum) AS comment
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE nspname IN ('raw', 'analytics', 'sellerflow') AND relkind IN ('r', 'p', 'v', 'm')
"""


@pytest.fixture
async def columns(shop):
    await shop.health()
    return shop.query(COLUMNS)


def test_every_table_view_and_column_has_a_comment(columns):
    assert len(columns) > 100
    assert {column.relation for column in columns if not column.about} == set()
    assert [(column.relation, column.name) for column in columns if not column.comment] == []


def test_the_page_has_a_section_for_each_table_and_view_that_names_its_columns(columns):
    sections = dict(re.findall(r"^### (\w+\.\w+)\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL))
    public = [column for column in columns if not column.relation.startswith("sellerflow.")]
    assert set(sections) == {column.relation for column in public}
    for relation, text in sections.items():
        borrowed = re.findall(r"The\s+columns\s+of\s+`([\w.]+)`", text)
        cells = re.findall(
            r"^\| (`.*?) \|", text + "".join(sections[name] for name in borrowed), re.MULTILINE
        )
        named = set(re.findall(r"`(\w+)`", " ".join(cells)))
        if "except those of the budget" in text:
            named = {name for name in named if not name.startswith("budget")}
        assert named == {column.name for column in public if column.relation == relation}, relation


def test_every_sales_figure_says_whether_it_holds_vat(columns):
    figures = [column for column in columns if column.name in ("sales", "ad_sales", "product_charges")]
    assert figures
    assert [(column.relation, column.name) for column in figures if "VAT" not in column.comment] == []
