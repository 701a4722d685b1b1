"""SciPy."""

from ..packages import Adapter

adapter = Adapter("scipy", setters=["scipy.special.seterr"])
