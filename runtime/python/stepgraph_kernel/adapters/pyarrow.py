"""PyArrow. Its data is immutable, but may lie in the memory of a numpy array."""

from ..packages import BuiltinAdapter
from ..values.plans import by_protocol
from ..values.walk import Plan

# pandas keeps its strings in arrays, and those come from no numpy array.
_ARRAY = Plan(by_protocol, inert=True, borrows=lambda array: "string" not in str(array.type))
_TABLE = Plan(by_protocol, inert=True, borrows=lambda table: True)

adapter = BuiltinAdapter(
    "pyarrow",
    native_state=lambda pyarrow: (pyarrow.cpu_count(), pyarrow.io_thread_count()),
    setters=["pyarrow.register_*", "pyarrow.unregister_*", "pyarrow.compute.register_*"],
    immutable=["Buffer", "DataType", "Schema", "Field", "Scalar"],
).knowing(
    stores_columns=True,
    survives_fork=["libarrow"],
    plans={"Array": _ARRAY, "ChunkedArray": _ARRAY, "Table": _TABLE, "RecordBatch": _TABLE, "Tensor": _TABLE},
)
