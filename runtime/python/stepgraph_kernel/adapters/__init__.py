"""What cannot be observed about a package: one file for each. The rest of the kernel names no library.

Users' adapters import their interface from here.
"""

from ..packages import Adapter
from ..state.settings import Attributes, Generator, Setting

__all__ = ["Adapter", "Attributes", "Generator", "Setting"]
