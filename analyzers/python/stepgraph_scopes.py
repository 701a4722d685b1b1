"""Python's scope rules: which scope a name belongs to."""

from __future__ import annotations

import ast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

MODULE, CLASS, FUNCTION, COMPREHENSION, TYPE_PARAMETERS = range(5)


class Scope:
    __slots__ = ("bits", "deleted", "globals", "kind", "locals", "nonlocals", "parent", "private", "used_own")

    def __init__(self, kind: int, parent: Scope | None = None, private: str | None = None) -> None:
        self.kind = kind
        self.parent = parent
        self.private: str = private.lstrip("_") if private is not None else parent.private if parent else ""
        self.locals: set[str] = set()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.deleted: set[str] = set()
        # For a module or a class: each name's bit in the mask of what is surely bound.
        self.bits: dict[str, int] = {}
        # For a class: whether its body loads a name that it binds, and so may call a method.
        self.used_own = False

    def mangle(self, name: str) -> str:
        if self.private and name.startswith("__") and not name.endswith("__"):
            return f"_{self.private}{name}"
        return name

    def owner(self, name: str) -> Scope | None:
        """The scope that holds `name` as seen from here, or None for a global."""
        scope = self
        sees_class = True
        while scope.parent is not None:
            if scope.kind != CLASS or sees_class:
                if name in scope.globals:
                    return None
                if name in scope.locals and name not in scope.nonlocals:
                    return scope
            elif name == "__class__":
                return self
            sees_class = sees_class and scope.kind == TYPE_PARAMETERS
            scope = scope.parent
        return None

    def declare(self, body: Iterable[ast.AST]) -> Scope:
        """Notes every name that `body` binds in this scope."""
        stack = list(body)
        while stack:
            node = stack.pop()
            if isinstance(node, ast.Name):
                if not isinstance(node.ctx, ast.Load):
                    self.locals.add(self.mangle(node.id))
                if isinstance(node.ctx, ast.Del):
                    self.deleted.add(self.mangle(node.id))
            elif isinstance(node, ast.Global):
                self.globals.update(map(self.mangle, node.names))
            elif isinstance(node, ast.Nonlocal):
                self.nonlocals.update(map(self.mangle, node.names))
            else:
                name = name_bound_by(node)
                if name:
                    self.locals.add(self.mangle(name))
                    if isinstance(node, ast.ExceptHandler):
                        self.deleted.add(self.mangle(name))
                stack.extend(_children_in_scope(node))
        return self


def name_bound_by(node: ast.AST) -> str | None:
    """The name that a node binds without an `ast.Name`."""
    if isinstance(node, ast.alias):
        return None if node.name == "*" else node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.MatchMapping):
        return node.rest
    return node.name if isinstance(node, _NAMED) else None


_NAMED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)


def _children_in_scope(node: ast.AST) -> Iterable[ast.AST]:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return [*node.decorator_list, node.args]
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *node.keywords]
    if isinstance(node, ast.Lambda):
        return [node.args]
    if isinstance(node, ast.comprehension):
        # The target is the comprehension's own, but a walrus in it binds out here.
        return [node.iter, *node.ifs]
    if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name) and not (node.simple or node.value):
        return [node.annotation]  # `(x): int` declares nothing
    return ast.iter_child_nodes(node)


def parameters(args: ast.arguments) -> list[ast.arg]:
    return [arg for arg in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg) if arg]
