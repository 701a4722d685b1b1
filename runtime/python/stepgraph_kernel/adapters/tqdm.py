"""tqdm. A bar that has been closed does nothing more when it is dropped."""

from __future__ import annotations

import sys

from ..packages import BuiltinAdapter
from ..values.instances import reduce_fields
from ..values.walk import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.walk import Walk


def _reduce_bar(walk: Walk, bar: Any) -> Any:
    if getattr(bar, "disable", True):
        # Its closures lead back to it, and its digest differs after a load.
        walk.facts.unstable = True
        return reduce_fields(walk, bar)
    walk.facts.finalizes = True
    return walk.opaque(bar, [vars(bar)], hides=False)


def _stop_monitors(tqdm: Any) -> None:
    """The next bar starts another."""
    for thread in sys.modules["threading"].enumerate():
        if isinstance(thread, tqdm.TMonitor):
            thread.exit()


adapter = BuiltinAdapter(
    "tqdm", environment=["TQDM_"], caches=["_lock", "monitor", "mp_lock", "th_lock"], prepare_fork=_stop_monitors
).knowing(plans={"tqdm": Plan(_reduce_bar)})
