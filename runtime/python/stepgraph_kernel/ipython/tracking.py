"""Shows the analysis what a magic's text stands for.

IPython turns a magic into a call that takes its code as a string. Beside each such call, this puts that code, or else
the words of the string, in a branch that never runs. The kernel then tracks it like any other code.
"""

from __future__ import annotations

import ast
import keyword
import re
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MAGIC_CALLS = ("run_line_magic", "run_cell_magic", "system", "getoutput")
#: Their text is Python, after some options.
_RUN_CODE = {"time", "timeit", "capture", "prun"}
#: These use no variable but those in `$name`, `{expression}` and options. Any other magic may use them all.
_USE_NAMED_VARIABLES = {
    *("system", "getoutput", "sx", "bash", "sh", "script", "python", "python3", "writefile", "file", "env", "set_env"),
    *("cd", "pwd", "ls", "cat", "cp", "mv", "rm", "mkdir", "pip", "conda", "pinfo", "pinfo2", "autosave"),
    *("config", "matplotlib", "precision", "xmode", "colors", "load_ext", "reload_ext", "autoreload", "aimport"),
    *("html", "HTML", "javascript", "js", "latex", "markdown", "svg"),
}
#: Through these attributes of the shell, code gets at variables by name.
_NAMESPACE_ACCESS = {"user_ns", "user_global_ns", "user_module", "run_cell", "run_line_magic", "run_cell_magic"}
#: So it does through these, which other objects have too.
_COMMON_NAMESPACE_ACCESS = {"magic", "ev", "ex", "push", "system", "getoutput"}
#: True in IPython, and the compiler cannot know it.
_ALWAYS = "__IPYTHON__"
_EVERY_VARIABLE = "globals()"


def _parse(code: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
            compile(tree, "<magic>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return None
    # These are valid only at the start of a module.
    misplaced = (isinstance(one, ast.Global) or getattr(one, "module", None) == "__future__" for one in tree.body)
    return None if any(misplaced) else tree.body


def _words(text: str) -> set[str]:
    return {word for word in re.findall(r"\w+", text) if word.isidentifier() and not keyword.iskeyword(word)}


def _expanded_words(text: str) -> set[str]:
    fields = re.findall(r"\$\w+|\{.*\}|--(?:out|err|proc)\W+\w+", text)
    return _words(" ".join(fields))


def _is_shell(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == "get_ipython"


def _magic_of(call: ast.Call) -> tuple[str, str, str] | None:
    """The name, the line and the cell of `get_ipython().run_cell_magic("name", "line", "cell")` and its like."""
    method = call.func
    if not (isinstance(method, ast.Attribute) and method.attr in _MAGIC_CALLS and _is_shell(method.value)):
        return None
    texts = [one.value for one in call.args if isinstance(one, ast.Constant) and isinstance(one.value, str)]
    if not texts or len(texts) < len(call.args):
        return None
    name, line, cell, *_ = [*([] if method.attr.endswith("magic") else [method.attr]), *texts, "", ""]
    return name, line, cell


class _Tracker(ast.NodeTransformer):
    def __init__(self, transform: Callable[[str], str]) -> None:
        self._transform = transform
        self._depth = 0
        #: For the statement at hand, if that is in no function or class: the code in its magics.
        self._inner: list[ast.stmt] = []

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        nests = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda)
        outer = self._inner
        if isinstance(node, ast.stmt):
            self._inner = []
        self._depth += nests
        visited: ast.AST = super().visit(node)
        self._depth -= nests
        inner, self._inner = self._inner, outer
        if not isinstance(visited, ast.stmt) or not inner:
            return visited
        return [self._placed(ast.If(ast.UnaryOp(ast.Not(), ast.Name(_ALWAYS, ast.Load())), inner, []), node), visited]

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        of_shell = _is_shell(node.value)
        self.generic_visit(node)
        if node.attr in _NAMESPACE_ACCESS or (of_shell and node.attr in _COMMON_NAMESPACE_ACCESS):
            node.value = self._beside(node.value, [_EVERY_VARIABLE])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        magic = _magic_of(node)
        if magic is None:
            self.generic_visit(node)
            return self._beside(node, []) if _is_shell(node) else node
        name, line, cell = magic
        if name in _RUN_CODE:
            uses = self._code(line, after_options=True) | self._code(cell, after_options=False)
        elif name in _USE_NAMED_VARIABLES:
            uses = _words(line) if name.startswith(("pinfo", "config")) else _expanded_words(line)
            if name in ("system", "getoutput") and not self._depth:
                self._inner += ast.parse("_exit_code = 0").body
        else:
            uses = {_EVERY_VARIABLE}
        return self._beside(node, sorted(uses))

    def _code(self, text: str, *, after_options: bool) -> set[str]:
        """Notes the Python in the text. Returns the names that it may use, where that is all that can be noted."""
        starts = [match.start() for match in re.finditer(r"(?<!\S)\S", text)][:8] if after_options else [0]
        for start in starts if not self._depth else ():
            is_option = after_options and re.match(r"--?[A-Za-z]|\d+\s", text[start:])
            body = None if is_option else _parse(self._transform(text[start:]))
            if body is not None:
                self._inner += track(ast.Module(body, []), self._transform).body
                return _words(text[:start])
        return _words(text) | ({_EVERY_VARIABLE} if text.strip() and not self._depth else set())

    def _beside(self, value: ast.expr, uses: list[str]) -> ast.expr:
        """The mention of `__magic__` tells the kernel that the code can get at modules and files."""
        unused = self._placed(ast.parse(f"__magic__({', '.join(uses)})", mode="eval").body, value)
        always = self._placed(ast.Name(_ALWAYS, ast.Load()), value)
        return ast.copy_location(ast.IfExp(always, value, unused), value)

    @staticmethod
    def _placed(node: Any, at: ast.AST) -> Any:
        for inner in ast.walk(node):
            ast.copy_location(inner, at)
        return node


def track(tree: ast.Module, transform: Callable[[str], str]) -> ast.Module:
    """`transform` turns a cell's text into Python."""
    tracked = _Tracker(transform).visit(tree)
    assert isinstance(tracked, ast.Module)
    return tracked
