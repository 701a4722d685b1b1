"""XGBoost. A booster is a handle of a native model, and pickles to that model and its parameters."""

from ..packages import Adapter
from ..state.settings import Setting

_CONFIG = Setting("xgboost", lambda xgboost: xgboost.get_config(), lambda xgboost, values: xgboost.set_config(**values))

adapter = Adapter("xgboost", settings={"xgboost": _CONFIG}, pickled=["Booster"], opaque=["DMatrix"])
