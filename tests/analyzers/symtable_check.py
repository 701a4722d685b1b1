"""Compares the analyzer with `symtable` on every module of this Python's standard library."""

import ast
import os
import symtable
import sys
import warnings
import zipfile

from stepgraph_analyzer import analyze


def sources():
    root = os.path.dirname(os.__file__)
    if zipfile.is_zipfile(root):
        with zipfile.ZipFile(root) as archive:
            yield from ((name, archive.read(name)) for name in archive.namelist() if name.endswith(".py"))
        return
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "site-packages"]
        for name in names:
            if name.endswith(".py"):
                with open(os.path.join(folder, name), "rb") as file:
                    yield file.name, file.read()


class Separate(ast.NodeTransformer):
    """Rewrites what `symtable` reports loosely into code with the same scoping that it reports exactly."""

    def visit_ListComp(self, node):
        # From 3.12 on, a comprehension's variables are listed among those of the scope around it.
        self.generic_visit(node)
        element = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
        return ast.GeneratorExp(element, node.generators)

    visit_SetComp = visit_DictComp = visit_ListComp

    def visit_ImportFrom(self, node):
        # Under `from __future__ import annotations`, the names in annotations are not listed.
        node.module = "future" if node.module == "__future__" else node.module
        return node

    def visit_AugAssign(self, node):
        # Neither `x += 1` nor `del x` is listed as a reference.
        self.generic_visit(node)
        targets = node.targets if isinstance(node, ast.Delete) else [node.target]
        while any(isinstance(target, (ast.Tuple, ast.List)) for target in targets):
            targets = [part for target in targets for part in getattr(target, "elts", [target])]
        return [*(ast.Expr(target) for target in targets if isinstance(target, ast.Name)), node]

    visit_Delete = visit_AugAssign

    scope = ast.Module

    def visit_FunctionDef(self, node):
        outer, self.scope = self.scope, type(node)
        self.generic_visit(node)
        self.scope = outer
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef

    def visit_AnnAssign(self, node):
        self.generic_visit(node)
        if self.scope in (ast.FunctionDef, ast.AsyncFunctionDef):
            node.annotation = ast.Constant(0)  # never evaluated, yet listed before 3.14
        elif self.scope is ast.Module and node.simple and not node.value:
            return ast.Expr(node.annotation)  # binds nothing, yet listed as an assignment
        return node


def expected(table):
    """The globals surely loaded, those that a class body may fall back on, and those bound."""
    loaded, fallback, bound = set(), set(), set()
    stack = [(table, set())]
    while stack:
        scope, in_class = stack.pop()
        is_function = scope.get_type() == "function"
        # The scopes of annotations and type parameters see the class around them.
        in_class = set() if is_function else in_class
        own = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_local()}
        stack += [(child, own if scope.get_type() == "class" else in_class) for child in scope.get_children()]
        for symbol in scope.get_symbols():
            name = symbol.get_name()
            # `is_global` takes the locals of any function named "top" for globals.
            is_global = scope is table or symbol._Symbol__scope in (symtable.GLOBAL_IMPLICIT, symtable.GLOBAL_EXPLICIT)
            if symbol.is_referenced():
                if is_global and name not in in_class:
                    loaded.add(name)
                elif not is_function:
                    fallback.add(name)
            if is_global and (symbol.is_assigned() or symbol.is_imported()):
                bound.add(name)
    return loaded, fallback, bound


def is_implicit(name):
    return name.startswith(".") or name in ("__class__", "__classdict__", "__conditional_annotations__")


def check():
    """Returns how many modules were compared, and the differences."""
    warnings.simplefilter("ignore")
    count, differences = 0, []
    for name, source in sources():
        try:
            tree = ast.parse(source)
            table = symtable.symtable(ast.unparse(Separate().visit(ast.parse(source))), name, "exec")
        except (SyntaxError, ValueError):
            continue  # the library's own tests hold broken files
        count += 1
        found = analyze(tree)
        loaded, fallback, bound = expected(table)
        reads = found.deferred_reads.union(*(flow.reads for flow in found.flows))
        writes = found.writes | found.deferred_writes
        for what, names in {
            "missed reads": loaded - reads,
            "extra reads": reads - loaded - fallback,
            "free but no read": loaded - bound - found.reads - found.deferred_reads,
            "missed writes": bound - writes,
            "extra writes": writes - bound,
        }.items():
            if names := sorted(name for name in names if not is_implicit(name)):
                differences.append(f"{name}: {what}: {' '.join(names)}")
    return count, differences


if __name__ == "__main__":
    count, differences = check()
    print(*differences, f"{count} modules, {len(differences)} differences", sep="\n")
    sys.exit(bool(differences))
