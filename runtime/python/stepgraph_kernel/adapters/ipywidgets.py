"""ipywidgets. Its modules keep only lists of the live widgets and their channels, which a front end would ask for."""

from ..packages import Adapter

# A widget's own pickle leaves out its observers, and its channel cannot be made again without opening it.
adapter = Adapter("ipywidgets", includes=["comm"], caches=["ipywidgets"], opaque=["Widget"])
