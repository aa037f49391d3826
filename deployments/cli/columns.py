"""The `--column` option of the commands that read a user's table."""

from typing import Any

import typer

from sellerflow.errors import BadInput


def column_option(example: str) -> Any:
    return typer.Option(
        metavar="OURS=THEIRS", help=f"The input's own name for a column, such as {example}. Can be repeated."
    )


def mapped_columns(texts: list[str] | None) -> dict[str, str]:
    from sellerflow.settings.sources import column_pairs

    try:
        return column_pairs(texts or ())
    except ValueError as error:
        raise BadInput(f"--column {error}") from None
