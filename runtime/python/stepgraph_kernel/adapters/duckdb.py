"""DuckDB. A database cannot be seen into, and the module itself has one."""

from __future__ import annotations

import ast
import sys

from ..packages import BuiltinAdapter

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


adapter = BuiltinAdapter("duckdb", includes=["_duckdb"]).knowing(
    changes_unseen=True, only_reads=_only_reads, evaluators=["*"]
)
