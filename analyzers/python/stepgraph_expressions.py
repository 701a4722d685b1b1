"""Walks expressions in the order in which Python evaluates them."""

from __future__ import annotations

import ast

import stepgraph_uses as known
from stepgraph_scopes import COMPREHENSION, FUNCTION, Scope, parameters
from stepgraph_tracker import Tracker
from stepgraph_uses import DATA, OPAQUE, RESTLESS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class ExpressionWalker(Tracker):
    def block(self, body: Sequence[ast.stmt]) -> None:
        raise NotImplementedError

    def visit(self, *nodes: ast.AST | None) -> None:
        # Nodes without a rule go on a stack, so a sum of thousands of terms needs no recursion.
        stack = list(nodes[::-1])
        while stack:
            node = stack.pop()
            if node is None or type(node) is ast.Constant:
                continue
            rule = getattr(self, "on_" + type(node).__name__, None)
            if rule:
                rule(node)
            elif type(node) is ast.BinOp:
                stack += (node.right, node.left)
            else:
                stack += list(ast.iter_child_nodes(node))[::-1]

    def inspect(self, *nodes: ast.AST | None) -> None:
        """Visits expressions of which the result keeps nothing."""
        start, kind = len(self.held), self.flow.kind
        self.visit(*nodes)
        # A walrus or a call inside may have kept something all the same.
        if not (self.uses.writes or self.uses.mutates or self.uses.mutates_local):
            del self.held[start:]
            self.flow.kind = kind

    def iterate(self, node: ast.AST) -> None:
        start = len(self.held)
        self.visit(node)
        self.touch(start)

    def maybe(self, *nodes: ast.AST | None) -> None:
        bound = self.bound
        self.visit(*nodes)
        self.bound = bound

    def on_Name(self, node: ast.Name) -> None:
        if type(node.ctx) is ast.Store:
            self.bind(node.id)
            return
        self.load(node.id)
        if type(node.ctx) is ast.Del:
            self.held.pop()
            self.bind(node.id, delete=True)
        elif node.id == "defaultdict":
            self.makes(RESTLESS)

    def on_Attribute(self, node: ast.Attribute) -> None:
        if node.attr in known.DYNAMIC_ATTRIBUTES:
            self.uses.dynamic = True
        if type(node.ctx) is ast.Load:
            self.visit(node.value)
            # It may be a bound method, which changes its object when called.
            self.makes(RESTLESS if node.attr == "defaultdict" else OPAQUE)
        else:
            self.assign_into(node.value)

    def on_Subscript(self, node: ast.Subscript) -> None:
        key = node.slice
        if getattr(key, "id", None) == "__name__" or getattr(key, "value", None) == "__main__":
            self.uses.dynamic = True  # sys.modules[__name__]
        if type(node.ctx) is ast.Load:
            self.visit(node.value)
            self.inspect(key)
        else:
            if isinstance(key, ast.Slice):
                self.touch(0)
            self.assign_into(node.value)
            self.visit(key)

    def assign_into(self, node: ast.expr) -> None:
        start = len(self.held)
        self.visit(node)
        self.mutate(start)
        while isinstance(node, (ast.Attribute, ast.Subscript)):
            node = node.value
        if isinstance(node, ast.Name) and (name := self.scope.mangle(node.id)) in self.held[start:]:
            self.uses.assigns.add(name)

    def on_Tuple(self, node: ast.Tuple | ast.List) -> None:
        if type(node.ctx) is ast.Store:
            self.touch(0)
        self.visit(*node.elts)

    def on_List(self, node: ast.List) -> None:
        self.makes(DATA)
        self.on_Tuple(node)

    def on_Set(self, node: ast.Set) -> None:
        self.makes(DATA)
        self.visit(*node.elts)

    def on_Dict(self, node: ast.Dict) -> None:
        self.makes(DATA)
        for key, value in zip(node.keys, node.values, strict=True):
            self.visit(key, value)

    def on_Starred(self, node: ast.Starred | ast.Await | ast.YieldFrom) -> None:
        self.makes(DATA)
        self.iterate(node.value)

    on_Await = on_YieldFrom = on_Starred

    def on_FormattedValue(self, node: ast.FormattedValue) -> None:
        self.inspect(node.value, node.format_spec)

    def on_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.has_loop = self.has_loop or self.uses is self.flow
        self.visit(node.value, node.target)

    def on_BoolOp(self, node: ast.BoolOp) -> None:
        self.visit(node.values[0])
        self.maybe(*node.values[1:])

    def on_Compare(self, node: ast.Compare) -> None:
        self.visit(node.left)
        bound = None
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            if isinstance(operator, (ast.In, ast.NotIn)):
                self.iterate(operand)
            else:
                self.visit(operand)
            bound = self.bound if bound is None else bound
        self.bound = bound or 0

    def on_IfExp(self, node: ast.IfExp) -> None:
        self.inspect(node.test)
        before = self.bound
        self.visit(node.body)
        taken, self.bound = self.bound, before
        self.visit(node.orelse)
        self.bound &= taken

    def on_Call(self, node: ast.Call) -> None:
        function, start = node.func, len(self.held)
        if isinstance(function, ast.Name):
            if function.id in known.DYNAMIC_AT_TOP_LEVEL and not node.args and self.at_top_level():
                self.uses.dynamic = True
            # `key=`, `file=` and iter's first of two arguments are called or written to.
            calls_back = any(word.arg in ("key", "file", None) for word in node.keywords)
            if self.is_builtin(function, known.KNOWN):
                self.load(function.id)
                self.held.pop()
                self.call_builtin(function.id, node, calls_back or (function.id == "iter" and len(node.args) > 1))
                return
        if isinstance(function, ast.Attribute):
            self.visit(function.value)
            if function.attr in known.READING_METHODS:
                self.visit(*node.args, *node.keywords)
                self.touch(start)
                self.makes(DATA if function.attr not in ("items", "keys", "values") else OPAQUE)
                return
            if function.attr in ("eval", "exec", "globals") and getattr(function.value, "id", "").endswith("builtins"):
                self.uses.dynamic = True
            if function.attr not in known.CHANGING_METHODS:
                self.makes(RESTLESS if function.attr == "defaultdict" else OPAQUE)
        else:
            self.iterate(function)
            if getattr(function, "id", None) in ("setattr", "delattr") and node.args:
                self.assign_into(node.args[0])
            start = len(self.held)
            self.makes(OPAQUE)
        self.visit(*node.args, *node.keywords)
        self.mutate(start)

    def call_builtin(self, name: str, node: ast.Call, calls_back: bool) -> None:
        start = len(self.held)
        if name in known.INSPECTING and not calls_back:
            self.inspect(*node.args, *node.keywords)
            return
        for argument in node.args:
            if name in known.CONSUMING and isinstance(argument, ast.GeneratorExp) and len(node.args) == 1:
                self.on_ListComp(argument)
            else:
                self.visit(argument)
        for word in node.keywords:
            if word.arg == "key" and self.is_builtin(word.value, known.INSPECTING):
                calls_back = any(other.arg is None for other in node.keywords)
                self.inspect(word.value)
            else:
                self.visit(word.value)
        if calls_back:
            self.mutate(start)
        elif name not in known.DERIVING:
            self.touch(start)
        if name not in ("abs", "divmod", "pow", "round", "sum", "min", "max", "any", "all", "tuple"):
            self.makes(DATA if name in known.CONSUMING else OPAQUE)

    def at_top_level(self) -> bool:
        scope = self.scope
        while scope.kind == COMPREHENSION and scope.parent:
            scope = scope.parent
        return scope is self.module

    def on_ListComp(self, node: Comprehension) -> None:
        self.makes(DATA)
        self.iterate(node.generators[0].iter)
        scope, bound = self.scope, self.bound
        self.comprehend(node)
        self.scope, self.bound = scope, bound

    on_SetComp = on_DictComp = on_ListComp

    def on_GeneratorExp(self, node: ast.GeneratorExp) -> None:
        self.makes(OPAQUE)
        start = len(self.held)
        self.iterate(node.generators[0].iter)
        state = self.defer()
        self.comprehend(node)
        mutates_items = self.uses.mutates_local
        self.resume(state)
        if mutates_items:
            self.mutate(start)

    def comprehend(self, node: Comprehension) -> None:
        self.scope = Scope(COMPREHENSION, self.scope).declare(clause.target for clause in node.generators)
        for index, clause in enumerate(node.generators):
            if index:
                self.iterate(clause.iter)
            self.visit(clause.target)
            self.inspect(*clause.ifs)
        self.visit(*((node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)))

    def on_Lambda(self, node: ast.Lambda) -> None:
        self.visit(*node.args.defaults, *node.args.kw_defaults)
        self.function(node.args, [ast.Expr(node.body)])

    def function(self, args: ast.arguments, body: Sequence[ast.stmt]) -> None:
        # Calling a function may change its default values.
        has_state = self.flow.kind >= DATA or bool(self.held)
        state = self.defer()
        self.scope = Scope(FUNCTION, self.scope).declare(body)
        self.scope.locals.update(self.scope.mangle(arg.arg) for arg in parameters(args))
        self.block(body)
        changes_locals = self.uses.mutates_local or self.uses.touches_local
        self.resume(state)
        self.makes(OPAQUE if has_state and changes_locals else DATA)
