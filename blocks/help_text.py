"""The help text of a setting, which is the docstring under its field.

Pydantic's `use_attribute_docstrings` would read these whenever the settings are imported, which slows every command.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise

from pydantic import BaseModel


def help_text(model: type[BaseModel], field: str) -> str:
    owner = next(each for each in model.__mro__ if field in inspect.get_annotations(each))
    return _docstrings(owner.__module__).get((owner.__name__, field), "")


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    found = {}
    for table in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(table, ast.ClassDef):
            for statements in pairwise(table.body):
                match statements:
                    case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                        found[table.name, field] = inspect.cleandoc(text)
    return found
