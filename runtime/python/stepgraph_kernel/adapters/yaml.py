"""PyYAML. Its tables of constructors and representers are observed."""

from ..packages import Adapter

adapter = Adapter("yaml", includes=["_yaml"])
