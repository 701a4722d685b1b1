"""A cell's way through IPython: its input transformers, its events and its display hook.

The kernel still compiles and runs the code itself. `run_cell` would keep a history and swallow the cell's exception.
"""

from __future__ import annotations

import ast
import re
import sys
import warnings
from importlib import import_module

from ..step.source import Source, remember
from ..values.library import is_library_path
from . import history
from .messages import messages
from .state import SHELL_MODULE, SHELL_STATE, ShellState, start_inline_backend
from .tracking import track

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from types import CodeType
    from typing import Any

    from ..process.channel import Channel
    from ..state.settings import Setting

_SETS_UP_FIGURES = re.compile(r"InlineBackend|set_matplotlib_(?:formats|close)")


class Cells:
    def __init__(self, channel: Channel, settings: dict[str, Setting], *, keeps_history: bool) -> None:
        self._keeps_history = keeps_history
        self._channel = channel
        self._shell: Any = None
        #: A notebook's `__file__`, which only a cell that may ask for it gets. Jupyter has none, and a library that
        #: finds one looks at that file, which would make its user depend on every cell.
        self._file: str | None = None
        settings[SHELL_STATE] = ShellState()

    def install(self, after_import: Callable[[str, Callable[[Any], None]], None]) -> None:
        after_import("matplotlib.pyplot", lambda _: start_inline_backend())
        after_import("ipykernel", lambda module: setattr(module, "zmqshell", sys.modules["ipykernel.zmqshell"]))
        after_import("comm", lambda _: self._connect_widgets())

    def start(self, preset: dict[str, Any]) -> None:
        """Not before it is needed, as a run in which nothing has changed would spend most of its time on this."""
        if self._shell:
            return
        # A file in the workspace may have the name of a module that IPython imports.
        path = sys.path[:]
        sys.path[:] = [entry for entry in path if is_library_path(f"{entry}/")]
        try:
            self._shell = import_module(SHELL_MODULE).shell
        finally:
            sys.path[:] = path
        if self._keeps_history:
            history.install()
        if preset["__file__"].endswith(".ipynb"):
            self._file = preset.pop("__file__")
            self._shell.user_ns.pop("__file__", None)
        preset["_dh"] = self._shell.user_ns["_dh"]

    def parse(self, text: str, file: str, bound: Container[str]) -> Source:
        if _SETS_UP_FIGURES.search(text):
            start_inline_backend()
        # A cell of one line may be a magic without its `%`, unless a variable has that name.
        word = re.match(r"\s*(\w*)", text)[1]  # type: ignore[index]
        is_variable = f"name:{word}" in bound
        code = self._transform(text, automagic=not is_variable)
        if code.count("\n") > text.count("\n") + 1:
            remember(file, code)
        uses_shell = re.search(r"get_ipython|user_\w*(?:ns|module)|run_(?:cell|line_magic)", code)

        def rewrite(tree: ast.Module) -> ast.Module:
            tree = track(tree, self._transform) if uses_shell else tree
            return history.declare(tree) if self._keeps_history else tree

        source = Source(code, file, bound, rewrite)
        source.needs += [SHELL_STATE]
        if not is_variable and word and f"run_line_magic('{word}'" in code:
            source.needs += [f"name:{word}"]
        return source

    def run(
        self, step: str, source: Source, evaluate: Callable[[CodeType], Any], *, with_file: bool
    ) -> tuple[Any, str | None]:
        """Gives the value that the cell shows last, and its text."""
        from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

        shell = self._shell
        result = ExecutionResult(ExecutionInfo(source.text, False, False, True, None))
        traits = _class_traits(shell)
        lends_file = with_file and self._file is not None and "__file__" not in shell.user_ns
        if lends_file:
            shell.user_ns["__file__"] = self._file
        messages.begin(step, self._channel.notify)
        if self._keeps_history:
            history.add_input(shell.user_ns, source.text)
        try:
            shell.events.trigger("pre_execute")
            shell.events.trigger("pre_run_cell", result.info)
            try:
                result.result = self._run_code(source, evaluate)
                if self._keeps_history:
                    history.add_output(shell.user_ns, result.result)
            except Exception as error:
                result.error_in_exec = error
                raise
            finally:
                if not isinstance(sys.exc_info()[1], KeyboardInterrupt):
                    shell.events.trigger("post_execute")
                    shell.events.trigger("post_run_cell", result)
                result.error_in_exec = None
        finally:
            for capture in reversed(messages.captures[:]):
                capture.stop_capturing()
            messages.end()
            if lends_file and shell.user_ns.get("__file__") is self._file:
                del shell.user_ns["__file__"]
            _move_to_instance(shell, traits)
        return result.result, messages.result_text

    def _run_code(self, source: Source, evaluate: Callable[[CodeType], Any]) -> Any:
        shell = self._shell
        mode = shell.ast_node_interactivity
        if mode in ("all", "last") and not source.is_silenced:
            first_shown = 0 if mode == "all" else -1
            evaluate(source.compile_statements(None, first_shown, shown=False))
            evaluate(source.compile_statements(first_shown, None, shown=True))
            return None
        if source.body:
            evaluate(source.body)
        value = evaluate(source.trailing) if source.trailing else None
        if mode == "last_expr_or_assign" and not source.is_silenced and (name := _assigned_last(source.tree)):
            value = shell.user_ns[name]
        if mode != "none":
            shell.displayhook(value)
        return value

    def _transform(self, text: str, *, automagic: bool = False) -> str:
        shell = self._shell
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if automagic:
                code: str = shell.transform_cell(text)
            else:
                lines = shell.input_transformer_manager.transform_cell(text).splitlines(keepends=True)
                for transform in shell.input_transformers_post:
                    lines = transform(lines)
                code = "".join(lines)
        # IPython drops the blank lines at the start, and errors must name the cell's own lines.
        return "\n" * text[: len(text) - len(text.lstrip())].count("\n") + code

    def _connect_widgets(self) -> None:
        import_module(f"{__package__}.widgets")


def _assigned_last(tree: ast.Module) -> str | None:
    last = tree.body[-1] if tree.body else None
    targets = last.targets if isinstance(last, ast.Assign) else [getattr(last, "target", None)]
    is_assignment = isinstance(last, ast.Assign | ast.AugAssign | ast.AnnAssign) and last.value is not None
    return targets[0].id if is_assignment and len(targets) == 1 and isinstance(targets[0], ast.Name) else None


def _class_traits(shell: Any) -> dict[str, Any]:
    space = vars(type(shell).__base__)
    return {name: space[name] for name in shell.trait_names() if name in space}


def _move_to_instance(shell: Any, traits: dict[str, Any]) -> None:
    """Notebooks configure the shell through its class: `InteractiveShell.ast_node_interactivity = "all"`."""
    cls = type(shell).__base__
    for name, trait in traits.items():
        value = vars(cls).get(name, trait)
        if value is not trait:
            setattr(cls, name, trait)
            setattr(shell, name, value)
