"""IPython. What steps change in the shell is `state:ipython` (ipython/state.py). The rest is its bookkeeping."""

from ..packages import Adapter

adapter = Adapter(
    "IPython", includes=["traitlets", "matplotlib_inline", "ipykernel", "pexpect", "ptyprocess"], caches=["IPython"]
)
