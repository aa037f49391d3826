"""What happens when a migration needs a name in `raw` or `analytics` that a user's own object has taken.

Our table or view is then created under the same name in the schema `sellerflow`, and statements are rewritten to it.
"""

import re
from collections.abc import Collection

from psycopg.sql import SQL, Composed

_NAME = re.compile(r'"?\b(raw|analytics)"?\."?(\w+)"?')


def fallback_name(name: str) -> str:
    return f"sellerflow.{name.partition('.')[2]}"


def redirect(statement: SQL | Composed, taken_names: Collection[str]) -> SQL | Composed:
    def replacement(found: re.Match[str]) -> str:
        name = f"{found[1]}.{found[2]}"
        return fallback_name(name) if name in taken_names else found[0]

    return SQL(_NAME.sub(replacement, statement.as_string())) if taken_names else statement
