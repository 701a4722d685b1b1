"""What each phase of an execution hands to the next, which only reads it."""

from __future__ import annotations

from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..observe.library_state import Observation
    from ..observe.watcher import Sightings
    from ..state.changes import Changes
    from ..state.native_holders import NativeHolders
    from ..values.facts import Reachable
    from .reach import Reach
    from .setup import Setup
    from .source import Source

    Message = dict[str, Any]


class Prepared(SimpleNamespace):
    """All that the step can reach is live, and its code has not started."""

    request: Message
    source: Source
    reach: Reach
    setup: Setup
    native_holders: NativeHolders
    #: The variables in its reach that it surely leaves as they are.
    unchanged: list[str]


class Ran(SimpleNamespace):
    """What was seen while the step's code ran."""

    seen: Sightings
    #: The `repr` and `value` of its trailing expression.
    shown: Message
    error: Message | None
    #: It was interrupted or cut short by the kernel, which `mayRaise` does not cover.
    stopped: bool
    exited: bool
    left_threads: bool
    left_jobs: bool
    duration_ms: float
    #: The local modules that it may have changed.
    modules: list[str]
    libraries: Observation
    #: Other state that it changed and that counts as a package's, each with why it cannot be saved.
    unsavable: dict[str, str]
    #: A library got hold of the globals.
    globals_accessed: bool
    #: The variables outside its reach that a library looked up, as locations.
    looked_up: list[str]
    used_stand_in: bool


class Compared(SimpleNamespace):
    """How the state differs from that before the step. Nothing has been kept or undone yet."""

    failed: bool
    #: What the step turned out to need and was not given. It has to start again with these.
    unforeseen: list[str]
    reads: set[str]
    effects: set[str]
    changes: Changes
    #: The packages whose own state counts as changed, each with why only a replay brings that back.
    packages: dict[str, str]
    #: What those may hold of the session's from now on.
    held: Reachable
    #: The step's reach, with what the modules that it imported added to that.
    reach: Reach
