"""Each kind of location has a place: a way to get its value, to put one there and to leave it empty."""

from __future__ import annotations

import os
import sys

from ..support import ABSENT
from ..values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Keeper(Protocol):
        def get(self, location: str) -> Any: ...
        def put(self, location: str, value: Any) -> None: ...
        def clear(self, location: str) -> None: ...


def kind_of(location: str) -> str:
    return location.partition(":")[0]


def subject_of(location: str) -> str:
    return location.partition(":")[2]


class InDictionary:
    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values

    def get(self, location: str) -> Any:
        return self.values.get(subject_of(location), ABSENT)

    def put(self, location: str, value: Any) -> None:
        self.values[subject_of(location)] = value

    def clear(self, location: str) -> None:
        self.values.pop(subject_of(location), None)


class Environment:
    """`env:NAME` holds a one-item tuple: what a step set the variable to, or None if it deleted it."""

    def __init__(self) -> None:
        self.inherited = dict(os.environ)
        #: With what libraries set as they are imported.
        self.baseline = dict(self.inherited)
        self.overridden: set[str] = set()

    def get(self, location: str) -> Any:
        name = subject_of(location)
        return (os.environ.get(name),) if name in self.overridden else ABSENT

    def put(self, location: str, value: tuple[str | None]) -> None:
        self.overridden.add(subject_of(location))
        self._set(subject_of(location), value[0])

    def clear(self, location: str) -> None:
        self.overridden.discard(subject_of(location))
        self._set(subject_of(location), self.baseline.get(subject_of(location)))

    def rebase(self, name: str) -> None:
        value = os.environ.get(name)
        if name not in self.overridden:
            self.baseline.pop(name, None)
            self.baseline.update({} if value is None else {name: value})

    @staticmethod
    def _set(name: str, value: str | None) -> None:
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def fresh_main() -> dict[str, Any]:
    """Makes the module that steps run in, and returns its globals."""
    sys.modules["__main__"] = Place.main
    space = vars(Place.main)
    space["__builtins__"] = sys.modules["builtins"]
    return space
