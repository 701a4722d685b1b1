"""Walks statements along their paths, and cuts the top level into flows."""

from __future__ import annotations

import ast

from stepgraph_definitions import DefinitionWalker, defaults_hold_code
from stepgraph_scopes import FUNCTION, name_bound_by
from stepgraph_tracker import JUMPED, join
from stepgraph_uses import DATA, OPAQUE, RESTLESS, Flow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Walker(DefinitionWalker):
    def __init__(self, trust_builtins: bool) -> None:
        super().__init__(trust_builtins)
        self.flows: list[Flow] = []
        self.star_imports: list[str] = []
        self.breaks: list[int] = []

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
            self.mark_plain(not defaults_hold_code(node.value.args))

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
