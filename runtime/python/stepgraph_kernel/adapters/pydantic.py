"""pydantic, with its native core."""

from ..packages import BuiltinAdapter

adapter = BuiltinAdapter("pydantic", includes=["pydantic_core", "annotated_types", "typing_inspection"]).knowing(
    evaluators=["model_rebuild", "TypeAdapter"]
)
