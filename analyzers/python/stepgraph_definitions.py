"""Walks functions, classes and type aliases, and tells which of them run none of their code when defined."""

from __future__ import annotations

import ast
import sys

from stepgraph_expressions import ExpressionWalker
from stepgraph_scopes import CLASS, TYPE_PARAMETERS, Scope, parameters
from stepgraph_uses import OPAQUE, RESTLESS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LITERAL = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.unaryop, ast.Load)
_CALLED_BY_NAME = ("__init__", "__post_init__", "__new__", "__call__", "__next__", "__iter__", "__enter__", "__exit__")


class DefinitionWalker(ExpressionWalker):
    lazy_annotations = sys.version_info >= (3, 14)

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
        self.mark_plain(not node.decorator_list and not defaults_hold_code(node.args))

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
            return all(map(self.is_plain_decorator, node.decorator_list)) and not defaults_hold_code(node.args)
        if isinstance(node, (ast.Expr, ast.Assign, ast.AnnAssign)):
            # Any other value may have a `__set_name__`, which is handed the class.
            return node.value is None or all(isinstance(part, _LITERAL) for part in ast.walk(node.value))
        return isinstance(node, ast.Pass)

    def mark_plain(self, plain: bool) -> None:
        if self.scope is self.module:
            self.flow.plain = plain


def defaults_hold_code(args: ast.arguments) -> bool:
    defaults = filter(None, (*args.defaults, *args.kw_defaults))
    return any(isinstance(part, (ast.Lambda, ast.GeneratorExp)) for value in defaults for part in ast.walk(value))
