"""A step's source, parsed, analyzed and compiled."""

from __future__ import annotations
import __future__

import ast
import linecache
import warnings

from stepgraph_analyzer import analyze

from ..code_facts import Uses, facts_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from types import CodeType

_GENERATORS = {"default_rng", "RandomState", "Random"}
_FUTURE_FLAGS = __future__.annotations.compiler_flag


def file_name(step: str) -> str:
    return f"<step {step}>"


def step_of(file: str) -> str | None:
    return file[len("<step ") : -1] if file.startswith("<step ") and file.endswith(">") else None


def remember(file: str, text: str) -> None:
    """For tracebacks and `inspect`."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    linecache.cache[file] = (len(text), None, [f"{line}\n" for line in lines], file)


class Source:
    """Raises what `compile` would for a source that is not valid."""

    def __init__(
        self, text: str, file: str, bound: Container[str], rewrite: Callable[[ast.Module], ast.Module] | None = None
    ) -> None:
        """`bound` has the locations that hold a value."""
        self.text, self.file = text, file
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(text, file)
        if rewrite:
            self.tree = rewrite(self.tree)
        self.analysis = analyze(self.tree)
        if any(f"name:{name}" in bound for name in self.analysis.trusted):
            self.analysis = analyze(self.tree, trust_builtins=False)
        self.uses = Uses()
        self.own_imports: set[str] = set()
        self.body: CodeType | None = None
        self.trailing: CodeType | None = None
        self.future_flags = 0
        self._flags = 0
        #: The locations that it reads for a reason that its code does not show.
        self.needs: list[str] = []

    def compile(self, future_flags: int, show_trailing: bool) -> None:
        body = self.tree.body
        last = body[-1] if body and show_trailing else None
        shown = last.value if isinstance(last, ast.Expr) and not self.is_silenced else None
        flags = self._flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | future_flags
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.Module(body[:-1] if shown else body, [])
            self.body = compile(module, self.file, "exec", flags, dont_inherit=True)
            self.future_flags = self.body.co_flags & _FUTURE_FLAGS
            if shown:
                self.trailing = compile(ast.Expression(shown), self.file, "eval", flags | self.future_flags, True)
        for code in filter(None, (self.body, self.trailing)):
            self.uses.add(facts_of(code))
            self.own_imports |= facts_of(code).own_imports

    def compile_statements(self, start: int | None, end: int | None, *, shown: bool) -> CodeType:
        """With `shown`, the value of each expression statement goes to the display hook, as in a console."""
        body = self.tree.body[start:end]
        tree, mode = (ast.Interactive(body), "single") if shown else (ast.Module(body, []), "exec")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code: CodeType = compile(tree, self.file, mode, self._flags | self.future_flags, dont_inherit=True)
        return code

    @property
    def is_silenced(self) -> bool:
        """It ends in a semicolon."""
        if ";" not in self.text or not self.tree.body:
            return False
        last = self.tree.body[-1]
        line = self.text.encode("utf-8", "replace").splitlines()[(last.end_lineno or 1) - 1]
        return line[last.end_col_offset :].lstrip().startswith(b";")

    @property
    def annotates(self) -> bool:
        """It may add to the module's `__annotations__`."""
        return "__annotations__" in self.uses.globals and any(
            isinstance(node, ast.AnnAssign)
            for statement in self.tree.body
            if not isinstance(statement, ast.ClassDef | ast.FunctionDef)
            for node in ast.walk(statement)
        )

    @property
    def makes_unseeded_generator(self) -> bool:
        if self.uses.mentions.isdisjoint(_GENERATORS):
            return False
        calls = [node for node in ast.walk(self.tree) if isinstance(node, ast.Call) and not node.args + node.keywords]
        return any(getattr(call.func, "attr", getattr(call.func, "id", None)) in _GENERATORS for call in calls)

    def deferred_uses(self) -> Uses:
        """What its functions use when they are called, whoever calls them."""
        uses = Uses()
        if self.analysis.deferred_reads or self.analysis.deferred_writes:
            uses.add(self.uses, with_globals=False)
            uses.globals |= self.analysis.deferred_reads | self.analysis.deferred_writes
        return uses

    def annotation_texts(self) -> set[str]:
        """Libraries such as pydantic look up the names in these, even in those that Python has not evaluated."""
        nodes = [getattr(node, field, None) for node in ast.walk(self.tree) for field in ("annotation", "returns")]
        return {ast.unparse(node) for node in nodes if node}

    @property
    def only_imports(self) -> bool:
        return all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in self.tree.body)

    def summary(self) -> dict[str, list[str]]:
        analysis = self.analysis
        names = {
            "reads": analysis.reads | analysis.call_reads,
            "writes": analysis.writes | analysis.call_writes,
            "mutates": analysis.mutates,
            "assigns": analysis.assigns_into,
        }
        return {key: [f"name:{name}" for name in sorted(found)] for key, found in names.items()}
