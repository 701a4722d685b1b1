"""Where native code and children cannot be traced, the paths that a step names stand in for what they read."""

from __future__ import annotations

import os
import sys

from ..support import stdlib
from ..values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_LONGEST_TEXT = 4096
_MOST_PATHS = 2000
#: These parts of the standard library open files from C, or by a folder's descriptor.
_NATIVE_STDLIB = {"ctypes", "dbm", "shelve", "mmap"}
_native_packages: set[str] = set()


def may_open_files(packages: set[str]) -> bool:
    return any(
        package in _NATIVE_STDLIB or (package not in sys.stdlib_module_names and _has_native_code(package))
        for package in packages
    )


def _has_native_code(package: str) -> bool:
    """One that has not been imported yet may have."""
    if package not in sys.modules or package in _native_packages:
        return True
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0].strip("_") == package]
    if any(str(getattr(module, "__dict__", {}).get("__file__")).endswith((".so", ".pyd")) for module in modules):
        _native_packages.add(package)
    return package in _native_packages


def _texts(values: Iterable[Any], depth: int = 2) -> Iterator[str]:
    path_type = getattr(sys.modules.get("pathlib"), "PurePath", str)
    for value in values:
        kind = type(value)
        if issubclass(kind, (str, path_type)):
            yield os.fspath(value)
        elif kind in (list, tuple, set, dict) and depth and len(value) <= _MOST_PATHS:
            yield from _texts(value.values() if kind is dict else value, depth - 1)


def named_paths(values: Iterable[Any]) -> set[str]:
    """The existing paths among these strings, the words of those and what they match as patterns, with all below."""
    words: set[str] = set()
    for text in {text for text in _texts(values) if len(text) <= _LONGEST_TEXT and "\0" not in text}:
        spaced = text.translate(dict.fromkeys(map(ord, "'\"<>|;=(),"), " "))
        words.update([text], text.split("'")[1::2], text.split('"')[1::2], spaced.split())
    found: list[str] = []
    # Separators and the like name the folders above the workspace by accident.
    for word in sorted(os.path.expanduser(word) for word in words if word.strip("./*~")):
        is_pattern = "*" in word and ("/" in word or "." in word)
        matches = stdlib("glob").glob(word, recursive=True) if is_pattern else [word] * os.path.exists(word)
        if is_pattern and os.path.isdir(folder := os.path.dirname(word.partition("*")[0]) or "."):
            found += [os.path.join(folder, "")] * bool(matches)
        for path in matches:
            if not os.path.join(Place.workspace, "").startswith(os.path.join(os.path.abspath(path), "")):
                found += _below(path, _MOST_PATHS - len(found))
    return set(found)


def _below(top: str, most: int) -> list[str]:
    """A folder ends in a separator."""
    found = [] if os.path.isdir(top) else [top]
    for folder, _, names in os.walk(top):
        if len(found) >= most:
            break
        found += [os.path.join(folder, name) for name in ("", *names)]
    return found[: max(most, 1)]
