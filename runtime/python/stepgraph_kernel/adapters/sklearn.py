"""scikit-learn."""

from ..packages import Adapter
from ..state.settings import Setting

_CONFIG = Setting("sklearn", lambda sklearn: sklearn.get_config(), lambda sklearn, values: sklearn.set_config(**values))

adapter = Adapter(
    "sklearn",
    settings={"sklearn": _CONFIG},
    # The counter numbers the elements in an estimator's HTML.
    caches=["_threadlocal", "_global_config", "_IDCounter", "_parameter_constraints"],
)
