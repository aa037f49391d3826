"""Fit the statements that stage and load a report to that report's columns."""

from collections.abc import Iterable
from functools import cache

from psycopg.sql import SQL, Composable, Composed, Identifier

from sellerflow.sources.ads.reports import REPORTS, ReportType

# A key column may be null, and a search term may be too long for an index entry.
_STORED_KEY = "left(coalesce({0}, ''), 500)"
_KEY_HASH = "hashtextextended({0}, (source_id::bigint << 32) + (date - date '2000-01-01'))"
# A budget that is no positive number counts as not given, so that it cannot keep the spend from loading.
_BUDGET_AMOUNT = (
    r"CASE WHEN budget ~ '^[0-9]{1,20}(\.[0-9]{1,20})?(E[0-9])?$' THEN nullif(budget::numeric, 0) END"
)
_BUDGET_TYPE = (
    "CASE WHEN starts_with(lower(budget_type), 'daily') THEN 'daily' "
    "WHEN starts_with(lower(budget_type), 'lifetime') THEN 'lifetime' END"
)
# A report may give today's budget for a past day, so the first one that is stored for a day stays.
_FIRST_BUDGET = "CASE WHEN old.budget IS NULL THEN new.{0} ELSE old.{0} END"


def sql_for_columns(template: str, columns: Iterable[str], separator: str = ", ") -> Composed:
    """Repeat a fragment of SQL for each column, with the column's name in place of `{0}`."""
    return SQL(separator).join(SQL(template).format(Identifier(column)) for column in columns)


def for_report(statement: SQL, report: ReportType, **more: Composable) -> Composed:
    """Fill the statement's places with the report's fragments, and with `more`."""
    return statement.format(**_fragments(report.name), **more)


@cache
def _fragments(report_name: str) -> dict[str, SQL]:
    """Kept as plain text, because composing them costs a small load more than running them does."""
    report = REPORTS[report_name]
    kept = (*report.budget, "budget_read_on") if report.budget else ()
    values = (*report.labels, *report.metrics, *kept)
    fragments: dict[str, Composable] = {
        "table": Identifier("raw", report.table),
        "text_columns": sql_for_columns("{0} text", (*report.keys, *report.labels)),
        "metric_columns": sql_for_columns("{0} numeric", report.metrics),
        "keys": sql_for_columns("{0}", report.keys),
        "first_key": Identifier(report.keys[0]),
        "stored_keys": sql_for_columns(_STORED_KEY, report.keys),
        "named_stored_keys": sql_for_columns(f"{_STORED_KEY} AS {{0}}", report.keys),
        "key_hash": SQL(_KEY_HASH).format(sql_for_columns(_STORED_KEY, report.keys, " || ' ' || ")),
        "new_keys": sql_for_columns("new.{0}", report.keys),
        "same_keys": sql_for_columns("old.{0} = new.{0}", report.keys, " AND "),
        "labels": sql_for_columns("{0}", report.labels),
        "greatest_labels": sql_for_columns("max({0})", report.labels),
        "metrics": sql_for_columns("{0}", report.metrics),
        "main_metric": Identifier(report.main_metric),
        "summed_metrics": sql_for_columns("sum({0})", report.metrics),
        "total": sql_for_columns("coalesce(sum({0}), 0)", report.metrics, " + "),
        "budget_amount": SQL(_BUDGET_AMOUNT),
        "budget_type": SQL(_BUDGET_TYPE),
        "values": sql_for_columns("{0}", values),
        "old_values": sql_for_columns("old.{0}", values),
        "new_values": sql_for_columns("new.{0}", values),
        "updated_values": SQL(", ").join(
            SQL(_FIRST_BUDGET if column in kept else "new.{0}").format(Identifier(column))
            for column in values
        ),
    }
    return {name: SQL(fragment.as_string()) for name, fragment in fragments.items()}
