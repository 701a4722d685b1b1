"""scikit-learn."""

from ..packages import Adapter
from ..state.settings import Setting

_CONFIG = Setting("sklearn", lambda sklearn: sklearn.get_config(), lambda sklearn, values: sklearn.set_config(**values))

adapter = Adapter("sklearn", settings={"sklearn": _CONFIG}, caches=["_threadlocal", "_global_config"])
