"""Python values as JSON that keeps their types. The client and the Python kernel both run this package.

The form extends that of runtime/values.ts: what JSON lacks is `{"$": tag, "v": content}`. It survives a trip through
JavaScript's JSON. Decoding calls only the constructors that are named here, so the sender cannot make it run code.
"""

from __future__ import annotations

from . import arrays, containers, images, standard, tables
from .codec import Decoder, Encoder, UnconvertibleError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = ["UnconvertibleError", "decode", "encode"]

_FAMILIES = (containers, standard, arrays, tables, images)
_ENCODERS = {package: family.encode for family in _FAMILIES for package in family.PACKAGES}
_DECODERS = {tag: decoder for family in _FAMILIES for tag, decoder in family.DECODERS.items()}


def encode(value: Any, nesting: int = 200, *, for_javascript: bool = False) -> Any:
    """`for_javascript` gives tuples as lists and whole floats as numbers."""
    try:
        return Encoder(_ENCODERS, nesting, for_javascript)(value)
    except RecursionError:
        raise UnconvertibleError("it contains itself, or is nested too deeply") from None
    except UnconvertibleError:
        raise
    except Exception as error:
        raise UnconvertibleError(f"it cannot be read ({type(error).__name__}: {error})") from error


def decode(wire: Any, import_module: Callable[[str], Any]) -> Any:
    try:
        return Decoder(_DECODERS, import_module)(wire)
    except UnconvertibleError:
        raise
    except ImportError as error:
        raise UnconvertibleError(f"it needs a package that is not installed here ({error})") from error
    except Exception as error:
        raise UnconvertibleError(f"it is malformed ({type(error).__name__}: {error})") from error
