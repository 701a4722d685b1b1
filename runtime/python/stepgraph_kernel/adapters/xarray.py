"""xarray."""

from ..packages import Adapter
from ..state.settings import Attributes

adapter = Adapter("xarray", settings={"xarray": Attributes("xarray.core.options", "OPTIONS")})
