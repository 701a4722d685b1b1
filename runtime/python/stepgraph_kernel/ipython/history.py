"""`In`, `Out`, `_3`, `__` and `___`, for a notebook that uses them.

They are ordinary variables that every cell reads and rebinds, so each cell depends on all those above it.
"""

from __future__ import annotations

import ast
import builtins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_VARIABLES = "In, Out, __, ___"


def install() -> None:
    vars(builtins).update(In=[""], Out={}, __="", ___="")


def declare(tree: ast.Module) -> ast.Module:
    """Shows the analysis that the cell uses the history, in a branch that never runs."""
    futures = sum(getattr(statement, "module", None) == "__future__" for statement in tree.body)
    tree.body.insert(futures, ast.parse(f"if not __IPYTHON__: {_VARIABLES} = {_VARIABLES}").body[0])
    return tree


def _get(space: dict[str, Any], name: str) -> Any:
    return space.get(name, vars(builtins)[name])


def add_input(space: dict[str, Any], code: str) -> None:
    space["In"] = [*_get(space, "In"), code.rstrip("\n")]


def add_output(space: dict[str, Any], value: Any) -> None:
    number, earlier = len(space["In"]) - 1, _get(space, "Out")
    if value is not None and value is not earlier:
        space["___"], space["__"] = ["", "", *earlier.values()][-2:]
        space["Out"], space[f"_{number}"] = {**earlier, number: value}, value
