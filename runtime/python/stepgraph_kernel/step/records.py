"""What each phase of an execution hands to the next, which only reads it."""

from __future__ import annotations

from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..observe.watcher import Sightings
    from ..state.changes import Changes
    from ..state.loans import Loans
    from .reach import Reach
    from .source import Source
    from .stage import Stage

    Message = dict[str, Any]


class Prepared(SimpleNamespace):
    """All that the step can reach is live, and its code has not started."""

    request: Message
    source: Source
    reach: Reach
    stage: Stage
    loans: Loans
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
    #: The packages whose own state it changed.
    packages: set[str]


class Compared(SimpleNamespace):
    """How the state differs from that before the step. Nothing has been kept or undone yet."""

    failed: bool
    #: What the step turned out to need and was not given. It has to start again with these.
    unforeseen: list[str]
    reads: set[str]
    effects: set[str]
    changes: Changes
    #: The packages whose own state counts as changed.
    packages: set[str]
    #: The step's reach, with what the modules that it imported added to that.
    reach: Reach
