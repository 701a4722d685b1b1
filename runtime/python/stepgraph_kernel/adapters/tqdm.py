"""tqdm. A bar that has been closed does nothing more when it is dropped."""

from __future__ import annotations

from ..packages import BuiltinAdapter
from ..values.instances import reduce_fields
from ..values.walk import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.walk import Walk


def _reduce_bar(walk: Walk, bar: Any) -> Any:
    if getattr(bar, "disable", True):
        return reduce_fields(walk, bar)
    walk.facts.finalizes = True
    return walk.opaque(bar, [vars(bar)], hides=False)


adapter = BuiltinAdapter("tqdm", caches=["_lock", "monitor", "mp_lock", "th_lock"]).knowing(
    plans={"tqdm": Plan(_reduce_bar)}
)
