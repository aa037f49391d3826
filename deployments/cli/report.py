"""The command that writes health, with pictures, as one page."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deployments.output import terminal
from sellerflow.errors import BadInput

if TYPE_CHECKING:
    from sellerflow.report.contents import HealthReport

app = typer.Typer()


@app.command(epilog="Example: sellerflow report --out health.html")
def report(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "sellerflow-report.html"
    ),
) -> None:
    """Write health, with pictures, as one HTML file that works offline. Exits as `status` does."""
    import asyncio

    from sellerflow.report.rendering import render_page

    found = asyncio.run(_read())
    out = out.expanduser()
    try:
        if out.suffix.lower() not in (".html", ".htm") and out.is_file() and out.stat().st_size:
            raise BadInput(f"{out} exists and is no web page, so it is left alone. Give --out another name")
        out.write_text(render_page(found), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"{out} cannot be written ({error.strerror}). Give --out another file") from None
    terminal.show(f"{found.health.headline}.", "green" if found.health.healthy else "bold red")
    terminal.show(f"Wrote {out.absolute()}")
    raise typer.Exit(0 if found.health.healthy else 1)


async def _read() -> "HealthReport":
    from sellerflow.report.contents import read_report
    from sellerflow.runtime import open_runtime
    from sellerflow.settings import load_settings

    async with open_runtime(load_settings()) as runtime:
        return await read_report(runtime)
