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
from collections.abc import Callable
from types import ModuleType
from typing import Any

_NOT_PUBLIC = re.compile(r"_|(?:tests?|testing|conftest|externals|experimental|setup|compat)$")
_MOST_IMPORTS = 30


def _load(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except Exception:
        return None


def _public(value: Any) -> list[str]:
    return [name for name in dir(value) if not name.startswith("_")]


def _top(name: str) -> str:
    return name.partition(".")[0]


def _offers(module: ModuleType | None, name: str) -> bool:
    """Whether the module has the name for its users, and has not merely imported it from another package."""
    origin = str(getattr(getattr(module, name, None), "__module__", ""))
    return hasattr(module, name) and (
        name in getattr(module, "__all__", ()) or _top(origin) == _top(getattr(module, "__name__", ""))
    )


def _modules_with(package: ModuleType, names: list[str], old_name: str) -> dict[str, ModuleType]:
    """The package's public modules that offer all the names. Of those not loaded, only likely ones are imported."""
    likely = {name for name in sys.modules if _top(name) == package.__name__}
    mention = re.compile(rf"\b{re.escape(names[0])}\b")
    for root in map(pathlib.Path, getattr(package, "__path__", ())):
        for file in root.rglob("*.py"):
            parts = [package.__name__, *file.relative_to(root).with_suffix("").parts]
            name = ".".join(parts).removesuffix(".__init__")
            if "tests" not in parts and mention.search(file.read_text(errors="replace")):
                # What a private module defines, the package above it exports.
                likely |= {name, name.split("._")[0]}
    # What was in `a.util.testing` may well be in `a.testing`.
    public = [name for name in likely if not any(map(_NOT_PUBLIC.match, {*name.split(".")} - {*old_name.split(".")}))]
    public.sort(key=lambda name: (name.count("."), name))
    unloaded = [name for name in public if name not in sys.modules][:_MOST_IMPORTS]
    modules = {name: _load(name) for name in public if name in sys.modules or name in unloaded}
    return {path: one for path, one in modules.items() if one and all(_offers(one, name) for name in names)}


def _has_namesake(package: str, name: str, value: Any) -> bool:
    """Whether a library that the package uses has another function of that name, as numpy has for `scipy.eye`."""
    loaded = [(_top(path), getattr(one, "__dict__", {})) for path, one in list(sys.modules.items())]
    held = [one for top, names in loaded if top == package for one in names.values()]
    used = {_top(one.__name__) for one in held if isinstance(one, ModuleType)} - {package, *sys.stdlib_module_names}
    others = (names.get(name) for top, names in loaded if top in used)
    return any(callable(other) and other is not value for other in others)


def _is_parallel(module: ModuleType, old: ModuleType | None) -> bool:
    """Whether it mirrors the old module with other things of the same names, as a masked-array version would."""
    ours, theirs = vars(module), vars(old or module)
    names = [name for name in ours if not name.startswith("_")]
    return sum(theirs.get(name, ours[name]) is not ours[name] for name in names) > len(names) / 3


def _home_of(old_name: str, names: list[str]) -> str | None:
    """The module of the same package that has these names now, unless unlike things go by them."""
    package, old = _load(_top(old_name)), sys.modules.get(old_name)
    if not package or not names:
        return None
    offering = _modules_with(package, names, old_name)
    found = {path: getattr(one, names[0]) for path, one in offering.items() if not _is_parallel(one, old)}
    below = [path for path in found if "." in old_name and path.startswith(f"{old_name}.")]
    depth = min((path.count(".") for path in below or found), default=0)
    nearest = [path for path in below or found if path.count(".") == depth]
    value = found[nearest[0]] if nearest else None
    if not nearest or isinstance(value, ModuleType) or any(found[path] is not value for path in nearest):
        return None
    if not below and _has_namesake(package.__name__, names[0], value):
        return None
    # Of modules that merely import it, prefer the one that defines it.
    return max(nearest, key=str(getattr(value, "__module__", "")).startswith)


def _import_of(module: str, name: str, members: list[str]) -> str | None:
    """The dotted path of what `from module import name` meant. `members` are the attributes used on it."""
    if hasattr(_load(module), name) or _load(f"{module}.{name}"):
        return f"{module}.{name}"
    if len(spellings := [one for one in _public(_load(module)) if one.lower() == name.lower()]) == 1:
        return f"{module}.{spellings[0]}"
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
        ((_top(path) not in packages, path.count(".")), value)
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
        _top(str(getattr(value, "__module__", None) or getattr(value, "__name__", ""))) for value in scope.values()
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
        if not _load(_top(module)):
            return None
        packages.add(_top(module))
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
            "parameters": {one.name: type(one.default).__name__ for one in parameters},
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
