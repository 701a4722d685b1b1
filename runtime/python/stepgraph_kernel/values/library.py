"""Tells libraries from the session's own code, and names the objects that belong to them.

Such an object is saved as a reference, and its insides are no part of any variable.
"""

from __future__ import annotations

import os
import sys
import types
from functools import lru_cache

from ..packages import packages
from ..support import ABSENT, ident, is_kernel_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    #: A tag and what it needs, such as `("global", "json", "dumps")`. `resolve` in walk.py lists the tags.
    Reference = tuple[str, ...]

#: Objects with a fixed name, by address. Each entry holds its object, so the address is never reused.
known: dict[int, tuple[Reference, Any]] = {}
#: The present names of the kernel's modules that older saved values name.
moved_modules: dict[str, str] = {}

_VALUES = (int, float, complex, bool, str, bytes, tuple, frozenset, range, type(None), types.ModuleType)
#: Importing these does nothing but print, which a re-executed step must do again.
_RUN_ON_IMPORT = ("this.py", "__hello__.py")
_STDLIB = os.path.dirname(os.__file__) + os.sep
_libraries: dict[int, Any] = {}
_indexed: dict[int, Any] = {}
_classes_indexed: dict[int, type] = {}


def is_library_path(path: str) -> bool:
    if path.startswith(_STDLIB):
        return path[len(_STDLIB) :] not in _RUN_ON_IMPORT
    enclosed = f"/{path}/"
    return "/site-packages/" in enclosed or "/dist-packages/" in enclosed or "/lib-dynload/" in enclosed


def is_library_module(module: Any) -> bool:
    if ident(module) not in _libraries and _comes_from_library(module):
        _libraries[ident(module)] = module
    return ident(module) in _libraries


def _comes_from_library(module: Any) -> bool:
    space = getattr(module, "__dict__", {}) if isinstance(module, types.ModuleType) else {}
    name, file, spec = space.get("__name__"), space.get("__file__"), space.get("__spec__")
    if not isinstance(name, str) or name == "__main__":
        return False
    if is_kernel_module(name) or getattr(spec, "origin", None) in ("built-in", "frozen"):
        return True
    if isinstance(file, str):
        # Native code cannot be loaded a second time, wherever it lies.
        return is_library_path(file) or not file.endswith((".py", ".pyc"))
    if spec is not None and spec.submodule_search_locations:
        return all(map(is_library_path, spec.submodule_search_locations))
    parent = name.rpartition(".")[0]
    return name in sys.builtin_module_names or (bool(parent) and is_library_module(sys.modules.get(parent)))


def library_module(name: object) -> Any:
    module = sys.modules.get(name) if isinstance(name, str) else None
    return module if is_library_module(module) else None


def is_function(obj: object) -> bool:
    return type(obj).__name__ in (
        "function",
        "builtin_function_or_method",
        "cython_function_or_method",
        "fused_cython_function",
    )


def lookup(owner: Any, path: str) -> Any:
    for name in path.split("."):
        # The dictionary first: it has a static method or a property as it was defined.
        found = getattr(owner, "__dict__", {}).get(name, ABSENT)
        owner = getattr(owner, name) if found is ABSENT else found
    return owner


def global_reference(obj: Any, module_name: object, path: object) -> Reference | None:
    """If a library really has `obj` under that name."""
    module = library_module(module_name)
    if module is None or not isinstance(path, str):
        return None
    try:
        found = lookup(module, path)
    except Exception:
        return None
    if found is obj:
        reference = ("global", str(module_name), path)
    elif isinstance(found, staticmethod | classmethod) and found.__func__ is obj:
        reference = ("global", str(module_name), f"{path}.__func__")
    else:
        return None
    known[ident(obj)] = (reference, obj)
    return reference


def lambda_reference(function: Any) -> Reference | None:
    """One at the top of a library's module goes by the global that it is bound to, if there is one."""
    module = library_module(function.__module__) if function.__qualname__ == "<lambda>" else None
    names = [name for name, value in vars(module).items() if value is function] if module else []
    return global_reference(function, function.__module__, names[0]) if names else None


def shared_nans() -> dict[str, Any]:
    """By module. Code tests for these with `is`, and a list finds them only by identity."""
    return _nans_among(len(sys.modules))


@lru_cache(1)
def _nans_among(module_count: int) -> dict[str, Any]:
    spaces = {name: getattr(sys.modules.get(name), "__dict__", {}) for name in (*packages.adapters, "math")}
    by_address = {ident(nan): (name, nan) for name, one in spaces.items() if type(nan := one.get("nan")) is float}
    return dict(by_address.values())


def nan_reference(number: float) -> Reference | None:
    return next((("global", name, "nan") for name, nan in shared_nans().items() if nan is number), None)


def index(owner: Any, module_name: str, prefix: str = "") -> None:
    """Takes the singletons and tables in a library's module or class to be the library's."""
    if ident(owner) in _indexed:
        return
    _indexed[ident(owner)] = owner
    for name, value in list(vars(owner).items()):
        # Classes and functions go by their own names, which do not depend on who imported them.
        named = issubclass(type(value), type) or is_function(value)
        if not named and type(value) not in _VALUES and isinstance(name, str) and not name.startswith("__"):
            known.setdefault(ident(value), (("global", module_name, prefix + name), value))


def index_class(cls: type) -> None:
    if ident(cls) in _classes_indexed:
        return
    if library_module(cls.__module__):
        _classes_indexed[ident(cls)] = cls
    for base in cls.__mro__[:-1]:
        module = library_module(base.__module__)
        if module is not None and base.__module__ != "builtins":
            index(module, base.__module__)
            if global_reference(base, base.__module__, base.__qualname__):
                index(base, base.__module__, f"{base.__qualname__}.")


def index_streams() -> None:
    for name in ("stdin", "stdout", "stderr", "path", "argv", "modules"):
        known[ident(getattr(sys, name))] = (("global", "sys", name), getattr(sys, name))


def index_interpreter(main: dict[str, Any]) -> None:
    """`main` is the globals of the steps."""
    index_streams()
    for name, value in vars(types).items():
        if isinstance(value, type) and value.__module__ == "builtins":
            known.setdefault(ident(value), (("global", "types", name), value))
    for name in ("Ellipsis", "NotImplemented"):
        global_reference(lookup(sys.modules["builtins"], name), "builtins", name)
    builtins = vars(sys.modules["builtins"])
    known[ident(builtins)] = (("vars", "builtins"), builtins)
    known[ident(main)] = (("vars", "__main__"), main)
    index(os, "os")
