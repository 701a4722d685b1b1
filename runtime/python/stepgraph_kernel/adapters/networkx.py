"""networkx. Its decorators compile each function as it is first called."""

from ..packages import Adapter

adapter = Adapter("networkx", caches=["networkx.utils.decorators", "argmap"])
