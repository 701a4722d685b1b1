"""SQLAlchemy. Events and mappers are kept in weak tables by address, so what takes part in them is not saved."""

from ..packages import Adapter

adapter = Adapter(
    "sqlalchemy",
    caches=["sqlalchemy.event.registry"],
    opaque=["Engine", "Connection", "Session", "Mapper", "InstanceState", "ClassManager", "registry", "_Dispatch"],
)
