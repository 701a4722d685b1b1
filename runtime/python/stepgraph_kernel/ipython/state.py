"""What steps have changed in the shell, as the location `state:ipython`: its settings, formatters, magics and hooks.

Its history and counters are left out. No cell's result depends on those.
"""

from __future__ import annotations

from importlib import import_module

from ..state.settings import Setting
from ..support import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Values = dict[tuple[str, ...], Any]

SHELL_STATE = "state:ipython"
SHELL_MODULE = f"{__package__}.shell"
#: Stands for an entry that a step has removed.
_REMOVED = "<removed>"
_PRINTER_TABLES = ("type_printers", "deferred_printers", "singleton_printers")


def start_inline_backend() -> None:
    """It reads its settings as it starts. Those that a step gives must come later, to count as that step's."""
    try:
        import_module(f"{__package__}.inline")
    except ImportError:
        return


def _formatters(shell: Any) -> dict[str, Any]:
    own = shell.display_formatter
    return {**own.formatters, "display": own.ipython_display_formatter, "bundle": own.mimebundle_formatter}


def _configurables(shell: Any) -> dict[str, Any]:
    """IPython's own magics are loaded on first use, and their settings are in `shell.config` too."""
    found = [*shell.configurables, *_formatters(shell).values()]
    return {type(one).__name__: one for one in found if not type(one).__name__.endswith("Magics")}


def _lists(shell: Any) -> dict[str, Any]:
    transformers = {name: getattr(shell, name) for name in ("input_transformers_cleanup", "input_transformers_post")}
    return {**shell.events.callbacks, **transformers}


def _is_built_in(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith(("IPython.core.magic", "stepgraph_"))


def _entries(shell: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    for section, values in shell.config.items():
        yield from ((("config", section, name), value) for name, value in values.items() if isinstance(values, dict))
    for name, one in _configurables(shell).items():
        for trait in _config_traits(type(one)):
            # Through the instance, since a notebook often assigns to the class: `InteractiveShell.x = …`.
            yield ("trait", name, trait), one._trait_values.get(trait, ABSENT)
    for name, formatter in _formatters(shell).items():
        # A formatter moves a printer from the one table to the other when it first meets its type.
        by_type = {(cls.__module__, cls.__name__): one for cls, one in formatter.type_printers.items()}
        yield from ((("printer", name, *key), one) for key, one in {**formatter.deferred_printers, **by_type}.items())
    for kind, magics in shell.magics_manager.magics.items():
        yield from ((("magic", kind, name), one) for name, one in magics.items() if not _is_built_in(one))
    for name, functions in _lists(shell).items():
        yield from ((("hook", name, _name_of(one)), one) for one in functions)
    yield from ((("extension", name), True) for name in shell.extension_manager.loaded)


def _name_of(function: Any) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{named.__qualname__}"


_traits: dict[type, list[str]] = {}


def _config_traits(cls: Any) -> list[str]:
    if cls not in _traits:
        _traits[cls] = [name for name in cls.class_trait_names(config=True) if name not in _PRINTER_TABLES]
    return _traits[cls]


def _read(module: Any) -> Values:
    shell = module.shell
    for one in _configurables(shell).values():
        # A trait gets its default when it is first read, which is no change.
        for trait in set(_config_traits(type(one))) - one._trait_values.keys():
            getattr(one, trait, None)
    entries = ((key, value) for key, value in _entries(shell) if value is not ABSENT)
    return {key: value.copy() if type(value) in (list, dict, set) else value for key, value in entries}


def _write(module: Any, values: Values) -> None:
    shell = module.shell
    # In this order, since a trait's observer may set printers.
    order = ("config", "trait", "printer", "magic", "hook", "extension")
    for (kind, *path), given in sorted(values.items(), key=lambda item: order.index(item[0][0])):
        value = ABSENT if isinstance(given, str) and given == _REMOVED else given
        if kind == "config":
            _assign(shell.config[path[0]], path[1], value)
        elif kind == "trait" and value is not ABSENT and path[0] in _configurables(shell):
            setattr(_configurables(shell)[path[0]], path[1], value.copy() if type(value) in (dict, set) else value)
        elif kind == "printer":
            formatter, key = _formatters(shell)[path[0]], tuple(path[1:])
            for cls in [cls for cls in formatter.type_printers if (cls.__module__, cls.__name__) == key]:
                del formatter.type_printers[cls]
            _assign(formatter.deferred_printers, key, value)
        elif kind == "magic":
            _assign(shell.magics_manager.magics[path[0]], path[1], value)
        elif kind == "hook":
            functions = _lists(shell)[path[0]]
            functions[:] = [one for one in functions if _name_of(one) != path[1]] + [value] * (value is not ABSENT)
        elif kind == "extension":
            (shell.extension_manager.loaded.discard if value is ABSENT else shell.extension_manager.loaded.add)(path[0])


def _assign(table: dict[Any, Any], key: Any, value: Any) -> None:
    if value is ABSENT:
        table.pop(key, None)
    else:
        table[key] = value


class ShellState(Setting):
    def __init__(self) -> None:
        super().__init__(SHELL_MODULE, _read, _write)

    def read(self) -> Values | None:
        now = super().read()
        return now and {**dict.fromkeys(self.baseline or (), _REMOVED), **now}

    def put(self, location: str, value: Values) -> None:
        import_module(SHELL_MODULE)
        if any("InlineBackend" in key or "matplotlib.figure" in key for key in value):
            start_inline_backend()
        super().put(location, value)
