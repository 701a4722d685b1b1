"""Interpreter and library settings, as `state:` locations. Each holds what differs from the library's own start."""

from __future__ import annotations

import os
import sys
import warnings
from contextlib import suppress
from operator import is_

from ..support import ABSENT
from ..values.definitions import local, portable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Values = dict[Any, Any]

CORE, FOLDER = "state:interpreter", "state:folder"
_SCALARS = (str, int, float, bool, bytes, tuple, list, dict)


def _same(a: Any, b: Any) -> bool:
    try:
        return a is b or (type(a) is type(b) and type(a) in _SCALARS and bool(a == b))
    except Exception:
        return False


class Setting:
    """Settings as a flat dictionary. They exist once `module` has been imported."""

    def __init__(self, module: str, read: Callable[[Any], Values], write: Callable[[Any, Values], object]) -> None:
        self.module = module
        self._read = read
        self._write = write
        self.baseline: Values | None = None

    def read(self) -> Values | None:
        module = sys.modules.get(self.module)
        if module is None or getattr(module.__spec__, "_initializing", False):
            return None
        return self._read(module)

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
            self._assign({key: (self.baseline or {}).get(key, ABSENT) for key in changed})

    def _assign(self, values: Values) -> None:
        """The library gets lists of its own, since a step may change them in place."""
        self._write(
            sys.modules[self.module], {key: one[:] if type(one) is list else one for key, one in values.items()}
        )


class Generator(Setting):
    """A global random generator. Absent means that nobody has seeded it."""

    def __init__(self, module: str, read: Callable[[Any], Values], write: Callable[[Any, Values], object]) -> None:
        super().__init__(module, read, write)
        self._seeded = False

    def fold(self, before: Values | None) -> None:
        if not self._seeded:
            super().fold(before)

    def put(self, location: str, value: Values) -> None:
        super().put(location, value)
        self._seeded = True

    def clear(self, location: str) -> None:
        self._seeded = False
        if self.module in sys.modules:
            sys.modules[self.module].seed()
            self.baseline = self.read()


def _read_numpy_random(random: Any) -> Values:
    state = random.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return {"state": ("other", random.get_bit_generator().__class__, repr(state))}
    return {"state": (state["state"]["key"].tobytes(), state["state"]["pos"], state["has_gauss"], state["gauss"])}


def _write_numpy_random(random: Any, values: Values) -> None:
    key, *rest = values["state"]
    random.set_state(("MT19937", sys.modules["numpy"].frombuffer(key, "uint32"), *rest))


def _read_numpy(numpy: Any) -> Values:
    return {**numpy.get_printoptions(), "<errors>": tuple(numpy.geterr().items())}


def _write_numpy(numpy: Any, values: Values) -> None:
    # Whatever is not given to `set_printoptions` may be reset by it.
    options = {**_read_numpy(numpy), **values}
    numpy.seterr(**dict(options.pop("<errors>")))
    numpy.set_printoptions(**options)


def _flatten(tree: Values, prefix: str = "") -> Values:
    flat = {}
    for key, value in tree.items():
        flat.update(_flatten(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value})
    return flat


def _write_pandas(pandas: Any, values: Values) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for key, value in values.items():
            if value is not ABSENT:
                pandas.set_option(key, value)


def _read_matplotlib(matplotlib: Any) -> Values:
    items = dict.items(matplotlib.rcParams)
    # The lists are copied, since they may be changed in place.
    return {key: value[:] if type(value) is list else value for key, value in items if not key.startswith("backend")}


_DECIMAL_FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")


def _read_decimal(decimal: Any) -> Values:
    context = decimal.getcontext()
    signals = {
        (table, kind.__name__): on for table in ("traps", "flags") for kind, on in getattr(context, table).items()
    }
    return {**{field: getattr(context, field) for field in _DECIMAL_FIELDS}, **signals}


def _write_decimal(decimal: Any, values: Values) -> None:
    for key, value in values.items():
        if isinstance(key, str):
            setattr(decimal.getcontext(), key, value)
        else:
            getattr(decimal.getcontext(), key[0])[getattr(decimal, key[1])] = value


_LOGGER_DEFAULTS: Values = {"level": 0, "propagate": True, "disabled": False, "handlers": [], "filters": []}


def _read_logging(logging: Any) -> Values:
    values: Values = {(None, "disable"): logging.root.manager.disable}
    for name, logger in [("", logging.root), *logging.root.manager.loggerDict.items()]:
        for field, default in _LOGGER_DEFAULTS.items():
            value = getattr(logger, field, default)
            if value != default or name == "":
                values[name, field] = value[:] if type(value) is list else value
    return values


def _write_logging(logging: Any, values: Values) -> None:
    for (name, field), given in values.items():
        value = _LOGGER_DEFAULTS[field] if given is ABSENT else given
        owner = logging.root.manager if name is None else logging.getLogger(name)
        setattr(owner, field, value[:] if type(value) is list else value)
    logging.root.manager._clear_cache()


class Filters(Setting):
    """The warning filters that steps have added, which go in front of those that libraries have."""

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


def all_settings() -> dict[str, Setting]:
    settings = {
        "interpreter": Setting("sys", _read_core, _write_core),
        "folder": Folder(),
        "sys.path": Setting(
            "sys", lambda _: {"path": [portable(e) if isinstance(e, str) else e for e in sys.path]}, _write_path
        ),
        "warnings": Filters(),
        "random": Generator("random", lambda m: {"state": m.getstate()}, lambda m, values: m.setstate(values["state"])),
        "numpy.random": Generator("numpy.random", _read_numpy_random, _write_numpy_random),
        "decimal": Setting("decimal", _read_decimal, _write_decimal),
        "logging": Setting("logging", _read_logging, _write_logging),
        "numpy": Setting("numpy", _read_numpy, _write_numpy),
        "pandas": Setting("pandas", lambda m: _flatten(m._config.config._global_config), _write_pandas),
        "matplotlib": Setting("matplotlib", _read_matplotlib, lambda m, values: dict.update(m.rcParams, values)),
        "sklearn": Setting("sklearn", lambda m: m.get_config(), lambda m, values: m.set_config(**values)),
    }
    for setting in settings.values():
        setting.baseline = setting.read()
    return {f"state:{name}": setting for name, setting in settings.items()}
