"""Named SQL statements, kept in a `.sql` file beside the module that runs them."""

import re
from pathlib import Path

from psycopg.sql import SQL


def statements(module_file: str) -> dict[str, SQL]:
    """Read the `.sql` file with the module's name. Each statement follows a line `-- name: its_name`."""
    text = Path(module_file).with_suffix(".sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
    return {name: SQL(body.strip()) for name, body in zip(parts[::2], parts[1::2], strict=True)}
