"""IPython. What steps change in the shell is a setting of its own, and the rest is the shell's bookkeeping."""

from ..packages import Adapter

adapter = Adapter("IPython", includes=["traitlets", "matplotlib_inline"], caches=["IPython"])
