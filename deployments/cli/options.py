"""What several commands share: option types, and opening the runtime."""

from collections.abc import Awaitable, Callable
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from sellerflow.errors import BadInput

if TYPE_CHECKING:
    from sellerflow.runtime import Runtime

T = TypeVar("T")

OneAccount = Annotated[str, typer.Option(metavar="NAME", help="Only this account.", show_default=False)]
UiPort = Annotated[
    int, typer.Option(min=1, max=65535, help="The port of the Prefect UI and API, on 127.0.0.1.")
]


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write it as YYYY-MM-DD") from None


def day_option(help: str) -> Any:
    return typer.Option(parser=_parse_day, metavar="DATE", help=help)


def text_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def column_option(example: str) -> Any:
    return typer.Option(
        metavar="OURS=THEIRS", help=f"The input's own name for a column, such as {example}. Can be repeated."
    )


def parse_columns(texts: list[str] | None) -> dict[str, str]:
    from sellerflow.settings.sources import column_pairs

    try:
        return column_pairs(texts or ())
    except ValueError as error:
        raise BadInput(f"--column {error}") from None


def with_runtime(work: Callable[["Runtime"], Awaitable[T]]) -> T:
    import asyncio

    from sellerflow.runtime import open_runtime
    from sellerflow.settings import load_settings

    async def main() -> T:
        async with open_runtime(load_settings()) as runtime:
            return await work(runtime)

    return asyncio.run(main())
