"""Places between a step's top-level statements where a checkpoint can be taken.

A worker that is resumed there ends the step at once, as if its source stopped at that line. That part is the step's
head. The host then has the rest of the edited source executed like a step, and records the two as one.
"""

from __future__ import annotations

import ast
import warnings
from time import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType

    from .source import Source

#: Compiled in as a constant, whose place the gate then takes. A name could be seen by the step.
_MARK = b"\0stepgraph gate"
_CAN_BE_SLOW = (ast.Call, ast.For, ast.While, ast.comprehension, ast.Import, ast.ImportFrom, ast.MatMult)
_MOST_STATEMENTS = 500
_AWAITS = 0x80
_FUTURE_FLAGS = 0x1FE0000


class HeadEnded(BaseException):
    """Raised between two top-level statements, where no `try` of the step's can catch it."""


class Gate:
    """Passing it calls no function that a profiler would list."""

    def __init__(self, seconds: Callable[[], float], reached: Callable[[int], bool]) -> None:
        """`reached` is called with a line when `seconds` have gone by, and says whether the step is to end there."""
        self._seconds, self._reached = seconds, reached
        self.clock = iter(perf_counter, None).__next__
        self.due = perf_counter() + seconds()

    def open(self, line: int) -> None:
        if self._reached(line):
            raise HeadEnded
        self.due = perf_counter() + self._seconds()


def _gaps(statements: list[ast.stmt]) -> dict[ast.stmt, int]:
    """The statements that no other follows on the same line, each with its last line."""
    starts = [statement.lineno for statement in statements[1:]]
    ends = [(statement, statement.end_lineno or 0) for statement in statements]
    return {statement: end for (statement, end), start in zip(ends, [*starts, None], strict=True) if start != end}


def lines_to_resume_below(text: str) -> list[int]:
    """The last lines of the top-level statements; none if the text is not plain Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(text, "<step>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            body = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        return []
    # The value of a last expression is shown, and a head has not kept it.
    return [line for one, line in _gaps(body).items() if not (one is body[-1] and isinstance(one, ast.Expr))]


def with_gates(source: Source, gate: Callable[[], Gate]) -> CodeType | None:
    """The step's body, with a gate after each statement that may be slow."""
    statements = source.tree.body
    plain: CodeType | None = source.body
    if plain is None or plain.co_flags & _AWAITS or not 1 < len(statements) <= _MOST_STATEMENTS:
        return plain
    if any(isinstance(one, ast.ImportFrom) and one.module == "__future__" for one in statements):
        return plain
    gaps = _gaps(statements)
    body: list[ast.stmt] = []
    for statement in statements[:-1]:
        body.append(statement)
        if statement in gaps and any(isinstance(node, _CAN_BE_SLOW) for node in ast.walk(statement)):
            body.append(_check(gaps[statement]))
    if len(body) == len(statements) - 1:
        return plain
    body += [] if source.trailing else statements[-1:]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code: CodeType = compile(
            ast.Module(body, []), source.file, "exec", plain.co_flags & _FUTURE_FLAGS, dont_inherit=True
        )
    made = gate()
    return code.replace(co_consts=tuple(made if type(one) is bytes and one == _MARK else one for one in code.co_consts))


def _check(line: int) -> ast.stmt:
    check = ast.parse(f"if {_MARK!r}.clock() >= {_MARK!r}.due: {_MARK!r}.open({line})").body[0]
    return ast.increment_lineno(check, line - 1)
