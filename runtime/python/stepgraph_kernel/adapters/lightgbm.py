"""LightGBM. A booster is a handle of a native model, and pickles to that model's text."""

from ..packages import Adapter

adapter = Adapter("lightgbm", caches=["aliases"], pickled=["Booster"], opaque=["Dataset"])
