"""Interpreter and library settings, as `state:` locations. Each holds what differs from the library's own start."""

from __future__ import annotations

import os
import sys
import warnings
from contextlib import suppress
from operator import attrgetter, is_

from ..packages import packages
from ..support import ABSENT, top_level
from ..values.definitions import local, portable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..packages import Adapter
    from .places import Environment

    Values = dict[Any, Any]

CORE, FOLDER, IMPORT_PATH = "state:interpreter", "state:folder", "state:sys.path"
_SCALARS = (str, int, float, bool, bytes, tuple, list, dict)


def _same(a: Any, b: Any) -> bool:
    try:
        return a is b or (type(a) is type(b) and type(a) in _SCALARS and bool(a == b))
    except Exception:
        return False


def _is_loading(module: Any) -> bool:
    return bool(getattr(getattr(module, "__spec__", None), "_initializing", False))


class Setting:
    """Settings as a flat dictionary. They exist once `module` has been imported.

    `read` is given the module. `write` is given it with the entries to change.
    """

    #: Why this process has a setting that it should not have, if it does.
    stuck: str | None = None
    #: Every step that can reach any module reads it.
    read_by_all = False
    #: It holds objects that variables share, so it is in place only for a step that reaches the package itself, or
    #: that reaches another library and has one of these words in a name.
    only_for: tuple[str, ...] | None = None

    def __init__(
        self,
        module: str,
        read: Callable[[Any], Values],
        write: Callable[[Any, Values], object],
        *,
        also: tuple[str, ...] = (),
    ) -> None:
        self.module = module
        #: The steps that use one of these read it.
        self.packages = {top_level(module), *also}
        #: Where the library keeps it. The observation of library state leaves these attributes to the setting.
        self.attributes: list[str] = []
        self._read = read
        self._write = write
        self.baseline: Values | None = None

    def read(self) -> Values | None:
        module = sys.modules.get(self.module)
        package = top_level(self.module)
        if module is None or _is_loading(module) or package in packages.unfit:
            return None
        try:
            return self._read(module)
        except Exception as error:
            if not _is_loading(sys.modules.get(package)):
                packages.give_up(package, error)
            return None

    def fold(self, before: Values | None) -> None:
        """What a library changed while it was imported cannot be undone, and is where things start from now."""
        now = self.read()
        if now is not None and (before is None or self.baseline is None):
            self.baseline = now
        elif now is not None and before is not None and self.baseline is not None:
            self.baseline.update(
                (key, value) for key, value in now.items() if not _same(before.get(key, ABSENT), value)
            )

    def get(self, location: str) -> Any:
        now = self.read()
        if self.baseline is None:
            self.baseline = now
        baseline = self.baseline or {}
        if now is None or (len(now) == len(baseline) and all(map(is_, now.values(), baseline.values()))):
            return ABSENT
        return {key: value for key, value in now.items() if not _same(baseline.get(key, ABSENT), value)} or ABSENT

    def put(self, location: str, value: Values) -> None:
        __import__(self.module)
        self.clear(location)
        self._assign(value)

    def clear(self, location: str) -> None:
        changed = self.get(location)
        if changed is not ABSENT:
            try:
                self._assign({key: (self.baseline or {}).get(key, ABSENT) for key in changed})
            except Exception as error:
                Setting.stuck = f"a setting of {self.module} could not be put back ({type(error).__name__}: {error})"

    def _assign(self, values: Values) -> None:
        """The library gets lists of its own, since a step may change them in place."""
        self._write(
            sys.modules[self.module], {key: one[:] if type(one) is list else one for key, one in values.items()}
        )


class Attributes(Setting):
    """Attributes of a module, by their dotted paths. A dictionary or a list is changed in place."""

    def __init__(self, module: str, *paths: str) -> None:
        super().__init__(module, self._read_all, self._write_all)
        self._paths = paths
        self.attributes = [path.rpartition(".")[2] for path in paths]

    def _read_all(self, module: Any) -> Values:
        return {path: _shallow_copy(attrgetter(path)(module)) for path in self._paths}

    @staticmethod
    def _write_all(module: Any, values: Values) -> None:
        for path, value in values.items():
            parent, _, name = path.rpartition(".")
            owner = attrgetter(parent)(module) if parent else module
            held = getattr(owner, name)
            if isinstance(held, dict) and type(value) is dict:
                for key in held.keys() - value.keys():
                    del held[key]
                for key in [key for key in value if held.get(key, ABSENT) is not value[key]]:
                    held[key] = value[key]
            elif type(held) is list and type(value) is list:
                held[:] = value
            else:
                setattr(owner, name, value)


def _shallow_copy(value: Any) -> Any:
    return dict(dict.items(value)) if isinstance(value, dict) else value[:] if type(value) is list else value


class Generator(Setting):
    """A global random generator. Absent means that nobody has seeded it. `reseed` makes it unseeded again."""

    def __init__(
        self,
        module: str,
        read: Callable[[Any], Values],
        write: Callable[[Any, Values], object],
        *,
        reseed: Callable[[Any], object] = lambda module: module.seed(),
    ) -> None:
        super().__init__(module, read, write)
        self._reseed = reseed
        self._seeded = False

    def fold(self, before: Values | None) -> None:
        if not self._seeded:
            super().fold(before)

    def put(self, location: str, value: Values) -> None:
        super().put(location, value)
        self._seeded = True

    def resume(self, state: Values | None) -> None:
        """Puts back what `read` gave."""
        if state is not None:
            self._assign(state)

    def clear(self, location: str) -> None:
        self._seeded = False
        if self.read() is not None:
            self._reseed(sys.modules[self.module])
            self.baseline = self.read()


class Filters(Setting):
    """The warning filters that steps have added, which go in front of those that libraries have."""

    read_by_all = True

    def __init__(self) -> None:
        super().__init__("warnings", lambda module: {"filters": list(module.filters)}, self._replace)
        self._libraries = list(warnings.filters)

    def fold(self, before: Values | None) -> None:
        self._libraries[:0] = _without(warnings.filters, before["filters"]) if before else []

    def get(self, location: str) -> Any:
        added = _without(warnings.filters, self._libraries)
        return {"filters": added} if added else ABSENT

    def clear(self, location: str) -> None:
        self._replace(warnings, {"filters": []})

    def _replace(self, module: Any, values: Values) -> None:
        module.filters[:] = [*values["filters"], *self._libraries]
        module._filters_mutated()


def _without(filters: Any, others: list[Any]) -> list[Any]:
    """By identity: adding a filter that is there already moves it to the front, as a new tuple."""
    return [one for one in filters if not any(one is other for other in others)]


class Folder(Setting):
    """The host may remove the current folder as it undoes a step, and put it back before the kernel needs it again."""

    read_by_all = True

    def __init__(self) -> None:
        super().__init__("os", self._current, lambda _, values: os.chdir(local(values["folder"])))
        self._last = ""

    def _current(self, module: Any) -> Values:
        with suppress(OSError):
            self._last = portable(os.getcwd())
        return {"folder": self._last}

    def enter_again(self) -> None:
        with suppress(OSError):
            os.chdir(local(self._last))

    def put(self, location: str, value: Values) -> None:
        # A fresh run can be in a folder that has been removed, but nothing can go there.
        with suppress(FileNotFoundError):
            super().put(location, value)
        self._last = value["folder"]


class NativeVariables(Setting):
    """Stands for the environment variables that a package's native code reads. They have locations of their own."""

    def __init__(self, adapter: Adapter, environment: Environment) -> None:
        super().__init__(adapter.package, lambda module: {}, lambda module, values: None)
        self._prefixes = tuple(adapter.environment)
        self._environment = environment

    def get(self, location: str) -> Any:
        is_any = any(name.startswith(self._prefixes) for name in self._environment.overridden)
        return (is_any and self._environment.set_by_steps(self._prefixes)) or ABSENT

    def put(self, location: str, value: Values) -> None:
        pass

    def clear(self, location: str) -> None:
        pass


def _read_path(module: Any) -> Values:
    return {"path": [portable(entry) if isinstance(entry, str) else entry for entry in sys.path]}


def _write_path(module: Any, values: Values) -> None:
    sys.path[:] = [local(entry) if isinstance(entry, str) else entry for entry in values["path"]]


class Core:
    """What even a step that can reach no module depends on. The recursion limit is in force only during a step."""

    recursion_limit = sys.getrecursionlimit()
    future_flags = 0


def _read_core(module: Any) -> Values:
    digits = sys.get_int_max_str_digits() if hasattr(sys, "get_int_max_str_digits") else None
    limits = {"recursion_limit": Core.recursion_limit, "future_flags": Core.future_flags}
    return {**limits, "digits": digits, "argv": sys.argv[:]}


def _write_core(module: Any, values: Values) -> None:
    for key, value in values.items():
        if key == "argv":
            sys.argv[:] = value
        elif key == "digits":
            sys.set_int_max_str_digits(value)
        else:
            setattr(Core, key, value)


def all_settings(environment: Environment) -> dict[str, Setting]:
    settings = {
        "interpreter": Setting("sys", _read_core, _write_core),
        "folder": Folder(),
        "sys.path": Setting("sys", _read_path, _write_path),
        "warnings": Filters(),
    }
    for adapter in packages.of(packages.adapters):
        settings.update(adapter.settings)
        if adapter.environment:
            settings[f"{adapter.package}.environment"] = NativeVariables(adapter, environment)
    for setting in settings.values():
        setting.baseline = setting.read()
    return {f"state:{name}": setting for name, setting in settings.items()}
