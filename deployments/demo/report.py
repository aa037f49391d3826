"""The demo's last step, which writes the report outside the scratch folder so that the user can open it later."""

import os
import tempfile
from itertools import count
from pathlib import Path

from deployments.demo.scratch import Demo
from deployments.output import terminal
from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page


async def write_report(demo: Demo, folder: Path) -> Path:
    demo.announce("The business page, with pipeline health behind it, as `sellerflow report` writes it")
    async with demo.runtime() as runtime:
        page = render_page(await read_report(runtime), simulated=True)
    if not os.access(folder, os.W_OK):
        folder = Path(tempfile.mkdtemp(prefix="sellerflow-report-"))
    names = (f"sellerflow-demo{f'-{number}' if number > 1 else ''}.html" for number in count(1))
    path = next(folder / name for name in names if not os.path.lexists(folder / name))
    with path.open("x", encoding="utf-8") as file:
        file.write(page)
    terminal.show(f"Open it in a browser: {path}", "green")
    return path
