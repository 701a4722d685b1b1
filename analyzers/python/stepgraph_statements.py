"""Walks statements along their paths, and cuts the top level into flows."""

from __future__ import annotations

import ast
import sys

from stepgraph_expressions import JUMPED, ExpressionWalker, join
from stepgraph_scopes import CLASS, FUNCTION, TYPE_PARAMETERS, Scope, name_bound_by, parameters
from stepgraph_uses import DATA, OPAQUE, RESTLESS, Flow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_LITERAL = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.unaryop, ast.Load)
_CALLED_BY_NAME = ("__init__", "__post_init__", "__new__", "__call__", "__next__", "__iter__", "__enter__", "__exit__")


class Walker(ExpressionWalker):
    def __init__(self, trust_builtins: bool) -> None:
        super().__init__(trust_builtins)
        self.flows: list[Flow] = []
        self.star_imports: list[str] = []
        self.breaks: list[int] = []
        self.lazy_annotations = sys.version_info >= (3, 14)

    def block(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            self.cut()
            self.visit(statement)
        self.cut()

    def cut(self) -> None:
        """Ends the current flow. A definition is one flow, however many statements it has."""
        flow = self.flow
        if self.uses is not flow:
            self.held = []
        elif self.scope is self.module:
            if flow.reads or flow.writes or flow.code or flow.modules or flow.dynamic:
                flow.sources.update(filter(None, self.held))
                flow.settle()
                if flow.code:
                    flow.code.settle()
                self.flows.append(flow)
                self.uses = self.flow = Flow(self.bound)
                self.held = []
            else:
                flow.bound, flow.kind = self.bound, 0

    def branch(self, start: int, body: Sequence[ast.stmt]) -> int:
        self.bound = start
        self.block(body)
        return self.bound

    def on_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value, *node.targets)
        if isinstance(node.value, ast.Lambda) and all(isinstance(target, ast.Name) for target in node.targets):
            self.mark_plain(not _defaults_hold_code(node.value.args))

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        start = len(self.held)
        if isinstance(node.target, ast.Name):
            self.load(node.target.id)
            self.mutate(start)
            self.iterate(node.value)
            self.bind(node.target.id)
        else:
            self.visit(node.target)
            self.iterate(node.value)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.visit(node.value, node.target)
        elif not isinstance(node.target, ast.Name):
            self.inspect(*ast.iter_child_nodes(node.target))
        if self.scope.kind != FUNCTION:  # a local's annotation is never evaluated
            self.annotate(node.annotation, lazily=self.scope is not self.module)

    def annotate(self, *nodes: ast.expr | None, lazily: bool = True) -> None:
        # Even a lazy annotation counts as read now: a decorator such as `dataclass` may evaluate it at once.
        start, kind = len(self.held), self.flow.kind
        self.maybe(*nodes)
        del self.held[start:]
        self.flow.kind = kind
        if lazily and self.lazy_annotations and any(nodes):
            self.later(*nodes)

    def later(self, *nodes: ast.AST | None) -> None:
        state = self.defer()
        self.visit(*nodes)
        self.resume(state)

    def on_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        origin = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
        self.makes(OPAQUE)
        for alias in node.names:
            module = origin or alias.name
            if module == "__future__" and alias.name == "annotations":
                self.lazy_annotations = True
            if module == "__main__":
                self.uses.dynamic = True
            if alias.name == "defaultdict" and alias.asname:
                self.makes(RESTLESS)
            self.flow.modules += (module.partition(".")[0] or ".",)
            name = name_bound_by(alias)
            if name:
                self.bind(name)
            else:
                self.star_imports.append(module)

    on_ImportFrom = on_Import

    def on_Assert(self, node: ast.Assert) -> None:
        self.maybe(node.test, node.msg)  # python -O drops it

    def on_Raise(self, node: ast.Raise | ast.Return | ast.Continue) -> None:
        self.visit(*ast.iter_child_nodes(node))
        self.bound |= JUMPED

    on_Return = on_Continue = on_Raise

    def on_Break(self, node: ast.Break) -> None:
        self.breaks.append(self.bound)
        self.bound |= JUMPED

    def on_If(self, node: ast.If) -> None:
        ends = []
        rest: list[ast.stmt] = [node]
        while len(rest) == 1 and isinstance(rest[0], ast.If):
            self.visit(rest[0].test)
            start = self.bound
            ends.append(self.branch(start, rest[0].body))
            self.bound, rest = start, rest[0].orelse
            self.cut()
        self.block(rest)
        self.merge(ends)

    def merge(self, ends: list[int]) -> None:
        for end in ends:
            self.bound = join(self.bound, end)

    def on_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.iterate(node.iter)
        skipped = self.bound
        self.visit(node.target)
        self.loop(node, self.bound if self.has_items(node.iter) else skipped)

    on_AsyncFor = on_For

    def has_items(self, node: ast.expr) -> bool:
        if isinstance(node, (ast.List, ast.Tuple)):
            return any(not isinstance(item, ast.Starred) for item in node.elts)
        if not (isinstance(node, ast.Call) and len(node.args) == 1 and isinstance(node.args[0], ast.Constant)):
            return False
        return bool(node.args[0].value) and self.is_builtin(node.func, ("range",))

    def on_While(self, node: ast.While) -> None:
        self.visit(node.test)
        endless = isinstance(node.test, ast.Constant) and node.test.value
        self.loop(node, self.bound | JUMPED if endless else self.bound)

    def loop(self, node: ast.For | ast.AsyncFor | ast.While, skipped: int) -> None:
        self.has_loop = self.has_loop or self.uses is self.flow
        outer, self.breaks = self.breaks, []
        self.block(node.body)
        breaks, self.breaks = self.breaks, outer
        self.branch(skipped, node.orelse)
        self.merge(breaks)

    def on_Try(self, node: ast.Try) -> None:
        start = self.bound
        self.block(node.body)
        self.block(node.orelse)
        ends = [self.bound]
        for handler in node.handlers:
            self.bound = start
            self.cut()
            self.visit(handler.type)
            if handler.name:
                self.makes(OPAQUE)
                self.bind(handler.name)
            self.block(handler.body)
            if handler.name:
                self.bind(handler.name, delete=True)
            ends.append(self.bound)
        self.merge(ends)
        if node.finalbody:
            finished = self.bound
            self.bound = finished | self.branch(start, node.finalbody)

    on_TryStar = on_Try

    def on_With(self, node: ast.With | ast.AsyncWith) -> None:
        # From the first manager that may swallow an exception on, nothing is sure to happen.
        swallowed = []
        for item in node.items:
            manager, start = item.context_expr, len(self.held)
            self.visit(manager)
            self.touch(start)
            self.makes(OPAQUE)
            entered = self.bound
            self.visit(item.optional_vars)
            if not (isinstance(manager, ast.Call) and self.is_builtin(manager.func, ("open",))):
                swallowed.append(self.bound if isinstance(item.optional_vars, ast.Name) else entered)
        self.block(node.body)
        self.merge(swallowed)

    on_AsyncWith = on_With

    def on_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        start, subject, ends = self.bound, list(self.held), []
        self.makes(DATA)
        kind = self.flow.kind
        for case in node.cases:
            self.bound = start
            self.cut()
            self.held += subject
            self.makes(kind)
            # Captures are bound only once the whole pattern has matched.
            self.visit(case.pattern)
            for name in filter(None, map(name_bound_by, ast.walk(case.pattern))):
                self.bind(name)
            self.visit(case.guard)
            ends.append(self.branch(self.bound, case.body))
        last = node.cases[-1]
        if last.guard or not isinstance(last.pattern, ast.MatchAs) or last.pattern.pattern:
            ends.append(start)
        self.merge(ends)

    def enter_type_parameters(self, node: ast.AST) -> None:
        declared: list[Any] = getattr(node, "type_params", [])
        if declared:
            self.scope = Scope(TYPE_PARAMETERS, self.scope)
            self.scope.locals.update(self.scope.mangle(parameter.name) for parameter in declared)
            self.later(*declared)

    def on_TypeAlias(self, node: Any) -> None:
        outer = self.scope
        self.enter_type_parameters(node)
        self.later(node.value)
        self.scope = outer
        self.visit(node.name)
        self.mark_plain(True)

    def on_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        outer = self.scope
        used_own = outer.used_own
        self.decorate(node.decorator_list)
        if all(map(self.is_plain_decorator, node.decorator_list)):
            outer.used_own = used_own
        self.visit(*node.args.defaults, *node.args.kw_defaults)
        self.enter_type_parameters(node)
        self.annotate(*(arg.annotation for arg in parameters(node.args)), node.returns)
        # A property or an operator runs without a visible call, so what it does to `self` must be known apart.
        implicit = outer.kind == CLASS and (
            bool(node.decorator_list) or (node.name.endswith("__") and node.name not in _CALLED_BY_NAME)
        )
        code = self.flow.code
        earlier = bool(code and code.mutates_local)
        if code:
            code.mutates_local = False
        self.function(node.args, node.body)
        if self.flow.code:
            if implicit and self.flow.code.mutates_local:
                self.makes(RESTLESS)
            self.flow.code.mutates_local |= earlier
        self.scope = outer
        self.bind(node.name)
        self.mark_plain(not node.decorator_list and not _defaults_hold_code(node.args))

    on_AsyncFunctionDef = on_FunctionDef

    def decorate(self, decorators: list[ast.expr]) -> None:
        for decorator in decorators:
            if self.is_plain_decorator(decorator):
                self.inspect(decorator)
            else:
                self.on_Call(ast.Call(decorator, [], []))
                self.makes(OPAQUE)

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        outer = self.scope
        self.decorate(node.decorator_list)
        self.enter_type_parameters(node)
        self.iterate(ast.Tuple(node.bases, ast.Load()))  # `__init_subclass__` may register the class
        self.visit(*node.keywords)
        self.scope = scope = Scope(CLASS, self.scope, node.name).declare(node.body)
        for name in ("__module__", "__qualname__"):
            scope.locals.add(name)
            self.bind(name)
        self.block(node.body)
        plain = (
            not (node.decorator_list or node.keywords or scope.used_own)
            and all(self.is_builtin(base, ("object",)) for base in node.bases)
            and all(map(self.is_plain_member, node.body))
        )
        self.has_loop = self.has_loop or bool(scope.globals)
        self.scope = outer
        self.makes(OPAQUE)
        self.bind(node.name)
        self.mark_plain(plain)

    def is_plain_decorator(self, node: ast.expr) -> bool:
        if self.scope.kind != CLASS:
            return False
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            return node.attr in ("setter", "getter", "deleter") and node.value.id in self.scope.bits
        return self.is_builtin(node, ("property", "staticmethod", "classmethod"))

    def is_plain_member(self, node: ast.stmt) -> bool:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            return all(map(self.is_plain_decorator, node.decorator_list)) and not _defaults_hold_code(node.args)
        if isinstance(node, (ast.Expr, ast.Assign, ast.AnnAssign)):
            # Any other value may have a `__set_name__`, which is handed the class.
            return node.value is None or all(isinstance(part, _LITERAL) for part in ast.walk(node.value))
        return isinstance(node, ast.Pass)

    def mark_plain(self, plain: bool) -> None:
        if self.scope is self.module:
            self.flow.plain = plain


def _defaults_hold_code(args: ast.arguments) -> bool:
    defaults = filter(None, (*args.defaults, *args.kw_defaults))
    return any(isinstance(part, (ast.Lambda, ast.GeneratorExp)) for value in defaults for part in ast.walk(value))
