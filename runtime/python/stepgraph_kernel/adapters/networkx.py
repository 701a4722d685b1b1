"""networkx."""

from ..packages import Adapter

adapter = Adapter("networkx")
