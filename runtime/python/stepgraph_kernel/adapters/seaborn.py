"""seaborn. Its themes are settings of matplotlib."""

from ..packages import Adapter

adapter = Adapter("seaborn")
