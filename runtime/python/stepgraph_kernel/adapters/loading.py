"""Registers the kernel's own adapters, and those that the user gives."""

from __future__ import annotations

import sys
from types import ModuleType

from ..packages import Adapter, packages
from ..values.library import moved_modules
from . import numpy, pandas, stdlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _adapter_modules() -> list[ModuleType]:
    """The files of this folder that set `adapter`. The host sent them to the loader in process/boot.py."""
    loader: Any = __spec__.loader
    names = sorted(name for name in loader.compiled if name.startswith(f"{__package__}."))
    return [__import__(name, fromlist=["adapter"]) for name in names if "adapter" in loader.get_code(name).co_names]


_MODULES = _adapter_modules()


class AdapterError(Exception):
    """A user's file gives no adapter. The message is for the user."""


def load_builtin() -> None:
    for adapter in (*stdlib.adapters, *(module.adapter for module in _MODULES)):
        packages.add(adapter)
    # Values that were saved in the first format name these modules.
    moved_modules["stepgraph_kernel.values.arrays"] = numpy.__name__
    moved_modules["stepgraph_kernel.values.tables"] = pandas.__name__


def load_file(path: str, source: str) -> Adapter:
    # Saved values may name the file's functions, so its module is named alike wherever the file lies.
    stem = path.replace("\\", "/").rpartition("/")[2].partition(".")[0]
    module = ModuleType(f"stepgraph_adapter_{stem}")
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise AdapterError(f"The adapter {path} raised {type(error).__name__}: {error}") from error
    adapter = vars(module).get("adapter")
    if not isinstance(adapter, Adapter) or not str(adapter.package).isidentifier():
        raise AdapterError(
            f'The adapter {path} must set `adapter = Adapter("package", ...)`, with a top-level package.'
        )
    for option, value in vars(adapter).items():
        if isinstance(value, str) and option != "package":
            raise AdapterError(f"In the adapter {path}, `{option}` must be a list of names, not one string.")
    packages.add(adapter)
    return adapter
