"""Each kind of location has a place: a way to get its value, to put one there and to leave it empty."""

from __future__ import annotations

import os
import sys

from ..support import ABSENT, digest
from ..values.walk import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Keeper(Protocol):
        def get(self, location: str) -> Any: ...
        def put(self, location: str, value: Any) -> None: ...
        def clear(self, location: str) -> None: ...


#: Starts the description of a variable that a step has set.
SET_BY_STEP = "set "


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

    def set_aside(self) -> dict[str, Any]:
        """Takes back what steps have set, until `take_back`."""
        held = {f"env:{name}": self.get(f"env:{name}") for name in self.overridden}
        for name in self.overridden:
            self._set(name, self.baseline.get(name))
        return held

    def take_back(self, held: dict[str, Any]) -> None:
        for location, value in held.items():
            self.put(location, value)

    def set_by_steps(self, prefixes: tuple[str, ...]) -> dict[str, str | None]:
        """The variables that start so and are not as the process, or a library, had them."""
        now = self._current()
        names = {name for name in (*now, *self.baseline) if name.startswith(prefixes)}
        return {name: now.get(name) for name in sorted(names) if now.get(name) != self.baseline.get(name)}

    def describe(self, name: str) -> str | None:
        """A fingerprint of a variable, or of all that match a name which ends in `*`. None if there is none."""
        if name.endswith("*"):
            changed = self.set_by_steps((name[:-1],))
            inherited = sorted(item for item in self.inherited.items() if item[0].startswith(name[:-1]))
        else:
            value = os.environ.get(name)
            changed = {} if value == self.baseline.get(name) else {name: value}
            inherited = [(name, self.inherited[name])] if name in self.inherited else []
        return f"{SET_BY_STEP * bool(changed)}{digest(inherited, changed)}" if changed or inherited else None

    def names(self) -> list[str]:
        return list(self._current())

    @staticmethod
    def _current() -> dict[str, str]:
        """Past the watcher, to which listing the variables means reading them all."""
        data = vars(os.environ)["_data"]
        return {os.fsdecode(name): os.fsdecode(value) for name, value in data.items()}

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
