"""The IPython shell. Importing this starts it, so that what IPython does meanwhile counts as a library's import."""

from __future__ import annotations

import atexit
import builtins
import os
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from IPython.core import display_functions, interactiveshell
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import StdinNotImplementedError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ..step import errors
from ..step.magics import pip
from ..support import Detour
from ..values import library
from ..values.walk import Place
from .messages import messages

INLINE_BACKEND = "module://matplotlib_inline.backend_inline"


class Publisher(DisplayPublisher):  # type: ignore[misc]
    def publish(self, data: Any, metadata: Any = None, source: Any = None, **options: Any) -> None:
        self._validate_data(data, metadata)
        display_id = (options.get("transient") or {}).get("display_id")
        messages.display(data, metadata, display_id, update=bool(options.get("update")))

    def clear_output(self, wait: bool = False) -> None:
        messages.clear(wait)


class ResultHook(DisplayHook):  # type: ignore[misc]
    """Keeps no `_` or `Out`, which would tie every cell to those before it."""

    def __call__(self, result: Any = None) -> None:
        if result is not None:
            data, metadata = self.compute_format_data(result)
            self.fill_exec_result(result)
            if data:
                messages.result(data, metadata)

    def flush(self) -> None:
        pass


def _send(socket: Any, kind: str, content: Any = None, *args: Any, **options: Any) -> None:
    """For code that publishes Jupyter's messages itself."""
    if kind in ("display_data", "update_display_data"):
        display_id = content.get("transient", {}).get("display_id")
        messages.display(content["data"], content.get("metadata"), display_id, update=kind != "display_data")
    elif kind == "execute_result":
        messages.result(content["data"], content.get("metadata"), content.get("transient", {}).get("display_id"))
    elif kind == "clear_output":
        messages.clear(content.get("wait", False))
    elif kind == "stream":
        (sys.stderr if content["name"] == "stderr" else sys.stdout).write(content["text"])


def _no_input(prompt: object = "") -> str:
    raise StdinNotImplementedError("raw_input was called, but this frontend does not support input requests.")


class ZMQInteractiveShell(InteractiveShell):  # type: ignore[misc]
    """Libraries tell a notebook from a terminal by this name, by `kernel` and by `IPKernelApp` in the config."""

    def __init__(self, **options: Any) -> None:
        super().__init__(displayhook_class=ResultHook, display_pub_class=Publisher, **options)
        self.parent_header = self.get_parent()
        session = SimpleNamespace(send=_send)
        self.kernel = SimpleNamespace(
            shell=self, get_parent=self.get_parent, session=session, send_response=_send, iopub_socket=None
        )

    def get_parent(self, channel: Any = None) -> dict[str, Any]:
        """The request that is being served, as an Output widget asks for it."""
        return {"header": {"msg_id": "step"}}

    def init_virtualenv(self) -> None:
        pass

    def init_user_ns(self) -> None:
        self.user_ns["_dh"] = self.history_manager.dir_hist

    def enable_gui(self, gui: Any = None) -> None:
        pass

    def enable_matplotlib(self, gui: Any = None) -> Any:
        """Nobody is there to use a window or an interactive figure, so any backend but Agg means the inline one."""
        import matplotlib.pyplot

        if gui != "agg" and matplotlib.get_backend() in ("inline", INLINE_BACKEND):
            matplotlib.interactive(True)
            return None, "inline"
        return super().enable_matplotlib("agg" if gui == "agg" else "inline")

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **options: Any) -> None:
        """For an error that does not end the cell, as in `%run` or an Output widget."""
        error = (exc_tuple or sys.exc_info())[1]
        if isinstance(error, KeyboardInterrupt | Detour):
            raise error
        if error is not None:
            messages.error(errors.describe(error))

    def showsyntaxerror(self, *args: Any, **options: Any) -> None:
        self.showtraceback()

    def ask_exit(self) -> None:
        raise SystemExit


def _ignore(line: str) -> None:
    pass


def _forget_visited_folders(shell: Any) -> None:
    """`%cd` lists them in the profile's database, which would make each use a write outside the workspace."""
    change_folder, database = shell.find_line_magic("cd"), shell.db

    def cd(line: str) -> Any:
        shell.db = {}
        try:
            return change_folder(line)
        finally:
            shell.db = database

    shell.register_magic_function(cd, "line", "cd")


def _stand_in_for_ipykernel() -> None:
    """Libraries look for this module, or test the shell against its class. The real one would load ZeroMQ."""
    module = sys.modules["ipykernel.zmqshell"] = ModuleType("ipykernel.zmqshell")
    vars(module).update(__file__=interactiveshell.__file__, ZMQInteractiveShell=ZMQInteractiveShell)


def _start() -> ZMQInteractiveShell:
    os.environ.update(MPLBACKEND=INLINE_BACKEND, PAGER="cat", GIT_PAGER="cat")
    space = vars(Place.main)
    before = dict(space)
    config = Config({"HistoryManager": {"enabled": False, "hist_file": ":memory:"}, "IPKernelApp": {"name": "kernel"}})
    shell: ZMQInteractiveShell = ZMQInteractiveShell.instance(user_module=Place.main, config=config)
    atexit.unregister(shell.atexit_operations)
    for name in space.keys() - before.keys() - {"_dh"}:
        del space[name]

    # Jupyter shows help in a pager, which is no output of the cell.
    shell.set_hook("show_in_pager", lambda *args, **options: None)
    # A changed module is always loaded again, and nothing is saved but by `--output`.
    for name in ("autoreload", "aimport", "autosave"):
        shell.register_magic_function(_ignore, "line", name)
    load = shell.extension_manager.load_extension
    shell.extension_manager.load_extension = lambda name: None if name.endswith("autoreload") else load(name)
    shell.register_magic_function(pip, "line", "pip")
    _forget_visited_folders(shell)
    _stand_in_for_ipykernel()
    display_functions._new_id = messages.new_id

    # IPython puts these in place for each cell. Here they stay, and `exit` remains Python's own.
    shell.builtin_trap.auto_builtins = {}
    shell.display_trap.__enter__()
    vars(builtins).update(get_ipython=get_ipython, input=_no_input)
    return shell


def get_ipython() -> ZMQInteractiveShell:
    return shell


shell = _start()
# A value that holds the shell, as a magic's object does, holds none of its insides.
for _part in ("", ".config", ".display_formatter", ".events", ".magics_manager"):
    _path = f"InteractiveShell._instance{_part}"
    library.global_reference(library.lookup(interactiveshell, _path), interactiveshell.__name__, _path)
