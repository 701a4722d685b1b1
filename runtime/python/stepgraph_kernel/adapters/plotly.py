"""Plotly. The validators that all figures share hold nothing of a figure."""

from ..packages import Adapter
from ..state.settings import Attributes

adapter = Adapter(
    "plotly",
    includes=["_plotly_utils"],
    settings={"plotly": Attributes("plotly.io._templates", "templates._default")},
    caches=["_compound_props", "_compound_array_props", "_validators", "_validator", "_not_importable"],
    immutable=["BaseValidator"],
)
