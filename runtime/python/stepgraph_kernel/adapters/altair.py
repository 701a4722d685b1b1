"""Vega-Altair."""

from ..packages import Adapter

adapter = Adapter("altair", immutable=["UndefinedType"])
