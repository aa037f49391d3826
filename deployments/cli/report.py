"""The command that writes health, with pictures, as one page."""

from pathlib import Path
from typing import Annotated

import typer

from deployments.cli.options import with_runtime
from deployments.output import terminal
from sellerflow.errors import BadInput

app = typer.Typer()


@app.command(epilog="Example: sellerflow report --out health.html")
def report(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "sellerflow-report.html"
    ),
) -> None:
    """Write health, with pictures, as one HTML file that works offline. Exits as `status` does."""
    from sellerflow.report.contents import read_report
    from sellerflow.report.rendering import render_page

    contents = with_runtime(read_report)
    out = out.expanduser()
    try:
        if out.suffix.lower() not in (".html", ".htm") and out.is_file() and out.stat().st_size:
            raise BadInput(f"{out} exists and is no web page, so it is left alone. Give --out another name")
        out.write_text(render_page(contents), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"{out} cannot be written ({error.strerror}). Give --out another file") from None
    terminal.show(f"{contents.health.headline}.", "green" if contents.health.healthy else "bold red")
    terminal.show(f"Wrote {out.absolute()}")
    raise typer.Exit(0 if contents.health.healthy else 1)
