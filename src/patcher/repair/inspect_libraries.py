"""Looks at the installed packages, to find what became of a name that old code asks for. It runs in a peek."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
import pathlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

_NOT_PUBLIC = re.compile(r"(?:^|\.)(?:_|(?:tests?|testing|conftest|externals|experimental|setup|compat)(?:\.|$))")
_MOST_IMPORTS = 30


def _load(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except Exception:
        return None


def _public(value: Any) -> list[str]:
    return [name for name in dir(value) if not name.startswith("_")]


def _modules_with(package: ModuleType, names: list[str]) -> Iterator[ModuleType]:
    """The package's public modules that have all the names. Of those not loaded, only likely ones are imported."""
    likely = {name for name in sys.modules if f"{name}.".startswith(f"{package.__name__}.")}
    mention = re.compile(rf"\b{re.escape(names[0])}\b")
    for root in map(pathlib.Path, getattr(package, "__path__", ())):
        for file in root.rglob("*.py"):
            parts = [package.__name__, *file.relative_to(root).with_suffix("").parts]
            name = ".".join(parts).removesuffix(".__init__")
            if any(part.startswith("test") for part in parts) or not mention.search(file.read_text(errors="replace")):
                continue
            # What a private module defines, the package above it exports.
            likely |= {name, name.split("._")[0]}
    public = sorted((name for name in likely if not _NOT_PUBLIC.search(name)), key=lambda name: name.count("."))
    unloaded = [name for name in public if name not in sys.modules][:_MOST_IMPORTS]
    for module in map(_load, (name for name in public if name in sys.modules or name in unloaded)):
        if module and all(hasattr(module, name) for name in names):
            yield module


def _is_parallel(module: ModuleType, old: ModuleType | None) -> bool:
    """Whether it mirrors the old module with other things of the same names, as a masked-array version would."""
    ours, theirs = vars(module), vars(old or module)
    names = [name for name in ours if not name.startswith("_")]
    return sum(theirs.get(name, ours[name]) is not ours[name] for name in names) > len(names) / 3


def _home_of(old_name: str, names: list[str]) -> str | None:
    """The module of the same package that has these names now, unless unlike things go by them."""
    package, old = _load(old_name.partition(".")[0]), sys.modules.get(old_name)
    if not package or not names:
        return None
    found = [module for module in _modules_with(package, names) if not _is_parallel(module, old)]
    below = [module for module in found if module.__name__.startswith(f"{old_name}.")]
    found = below or found
    depth = min((module.__name__.count(".") for module in found), default=0)
    found = [module for module in found if module.__name__.count(".") == depth]
    value = getattr(found[0], names[0]) if found else None
    if not found or isinstance(value, ModuleType) or any(getattr(module, names[0]) is not value for module in found):
        return None
    # Of modules that merely import it, prefer the one that defines it.
    return max(found, key=lambda module: str(getattr(value, "__module__", "")).startswith(module.__name__)).__name__


def _import_of(module: str, name: str, members: list[str]) -> str | None:
    """The dotted path of what `from module import name` meant. `members` are the attributes used on it."""
    if hasattr(_load(module), name) or _load(f"{module}.{name}"):
        return f"{module}.{name}"
    if home := _home_of(module, [name]):
        return f"{home}.{name}"
    if home := _home_of(f"{module}.{name}", members):
        return home
    # A package once carried a copy of another, as in `a.externals.b`.
    if hasattr(_load(carried := module.rpartition(".")[2]), name) and carried != module:
        return f"{carried}.{name}"
    standalone = _load(name) if members else None
    return name if standalone and all(hasattr(standalone, member) for member in members) else None


def _class_named(name: str, packages: set[str]) -> type | None:
    """The one nearest to the top of a package, those that the program imports first. Nothing if two are as near."""
    found = [
        ((path.partition(".")[0] not in packages, path.count(".")), value)
        for path, module in list(sys.modules.items())
        if isinstance(value := getattr(module, "__dict__", {}).get(name), type)
    ]
    classes = {value for distance, value in found if distance == min(distance for distance, _ in found)}
    return classes.pop() if len(classes) == 1 else None


def inspect_libraries(question: dict[str, Any], variables: dict[str, Any]) -> str:
    """`question` is a `Question` of libraries.ts, and the result is its `Answer` as JSON."""
    warnings.simplefilter("ignore")
    scope: dict[str, Any] = {}
    for statement in question["imports"]:
        with contextlib.suppress(Exception):
            exec(statement, scope)
    packages = {
        str(getattr(value, "__module__", None) or getattr(value, "__name__", "")).partition(".")[0]
        for value in scope.values()
    }

    def resolve(path: str | None, class_name: str | None = None, member: str = "") -> Any:
        try:
            return eval(path or "", {**variables, **scope})
        except Exception:
            found = _class_named(class_name or "", packages)
            return getattr(found, member, None) if member else found

    def versions() -> list[str]:
        known = [
            (name, getattr(sys.modules.get(name), "__version__", None))
            for name in sorted(packages - set(sys.stdlib_module_names))
        ]
        return [f"Python {sys.version.split()[0]}", *(f"{name} {version}" for name, version in known if version)]

    def moved() -> dict[str, str | None] | None:
        module = question["import"]["module"]
        if not _load(module.partition(".")[0]):
            return None
        packages.add(module.partition(".")[0])
        return {name: _import_of(module, name, members) for name, members in question["import"]["names"].items()}

    def attribute() -> dict[str, Any] | None:
        asked = question["attribute"]
        # By its class first, since the variable may have had another value when the step failed.
        owner = resolve(None, asked.get("type")) or resolve(asked.get("owner"))
        if owner is None:
            return None
        is_module = isinstance(owner, ModuleType)
        home = _home_of(owner.__name__, [asked["name"]]) if is_module else None
        aliases = [name for name, value in scope.items() if home and value is sys.modules[home]]
        return {"isModule": is_module, "names": _public(owner), "home": home, "aliases": aliases}

    def call() -> dict[str, Any]:
        asked = question["call"]
        function = resolve(asked.get("callee"), asked.get("type"), asked["name"])
        signature = inspect.signature(function)
        parameters = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
        return {
            "signature": asked["name"]
            + str(signature.replace(parameters=parameters, return_annotation=signature.empty)),
            "parameters": list(signature.parameters),
            "keywordOnly": [one.name for one in parameters if one.kind is one.KEYWORD_ONLY],
        }

    def choices() -> list[str]:
        paths = (f"{name}.{question['listedIn']}" for name in scope)
        found = next(value for value in map(resolve, (question["listedIn"], *paths)) if value is not None)
        return [choice for choice in found if isinstance(choice, str)]

    answer = {}
    parts: list[Callable[[], Any]] = [moved, attribute, call, choices, versions]
    for part in parts:
        # A part that was not asked for, or that a library makes fail, is left out.
        with contextlib.suppress(Exception):
            answer[part.__name__] = part()
    return json.dumps(answer)
