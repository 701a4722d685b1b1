"""DuckDB. A database cannot be seen into, and the module itself has one."""

from __future__ import annotations

import ast
import sys
from functools import partial

from ..packages import BuiltinAdapter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

#: The one of `threads` is the caller's. Older versions have no `async_threads`.
_FEWEST_THREADS = {"threads": 1, "async_threads": 0}
_THREAD_COUNTS = f"SELECT name, value FROM duckdb_settings() WHERE name IN {tuple(_FEWEST_THREADS)}"
_RESULTS = {"fetchall", "fetchone", "fetchdf", "fetchnumpy", "df", "pl", "show"}
#: Through these a `SELECT` changes something.
_CHANGES = ("nextval", "setseed", "random", "uuid", "checkpoint", "enable_", "disable_", "query(")


def _is_query(node: ast.expr) -> bool:
    """`x.sql("SELECT …")`, as DuckDB itself parses the text."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "sql"):
        return False
    text = getattr(node.args[0], "value", None) if len(node.args) == 1 and not node.keywords else None
    if not isinstance(text, str) or any(word in text.lower() for word in _CHANGES):
        return False
    duckdb = sys.modules["duckdb"]
    try:
        return all(one.type == duckdb.StatementType.SELECT for one in duckdb.extract_statements(text))
    except duckdb.Error:
        return False


def _only_reads(tree: ast.Module) -> bool:
    """Every call is a query, takes the result of one, or prints."""

    def is_harmless(call: ast.Call) -> bool:
        if isinstance(call.func, ast.Attribute) and call.func.attr in _RESULTS:
            return _is_query(call.func.value)
        return _is_query(call) or (isinstance(call.func, ast.Name) and call.func.id == "print")

    simple = all(isinstance(statement, ast.Expr | ast.Assign) for statement in tree.body)
    return simple and all(is_harmless(node) for node in ast.walk(tree) if isinstance(node, ast.Call))


def _pause_threads(duckdb: Any, values: list[Any]) -> Iterator[Callable[[], object]]:
    """Each database has its own. It is reached through a cursor, which leaves a connection's pending result alone."""
    for connection in [duckdb.default_connection(), *(one for one in values if type(one) is duckdb.DuckDBPyConnection)]:
        try:
            cursor = connection.cursor()
        except duckdb.ConnectionException:
            continue  # It is closed.
        for name, count in cursor.execute(_THREAD_COUNTS).fetchall():
            if int(count) > _FEWEST_THREADS[name]:
                cursor.execute(f"SET {name} = {_FEWEST_THREADS[name]}")
                yield partial(cursor.execute, f"SET {name} = {count}")


adapter = BuiltinAdapter("duckdb", includes=["_duckdb"]).knowing(
    changes_unseen=True, only_reads=_only_reads, evaluators=["*"], pause_threads=_pause_threads
)
