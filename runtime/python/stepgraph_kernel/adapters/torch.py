"""PyTorch: tensors with their storage, gradients and graphs, its generators and its modes.

A graph cannot be saved. A tensor that has one comes back with a stand-in, which is enough to show the tensor and to
compute with it. A step that goes backward through the stand-in starts again, with the original rebuilt by replay.
"""

from __future__ import annotations

from functools import cache
from hashlib import sha256

from ..packages import BuiltinAdapter
from ..state.settings import Attributes, Generator, Setting
from ..support import stdlib
from ..values.instances import reduce_fields
from ..values.plans import by_protocol
from ..values.stand_ins import stand_ins
from ..values.stored import fill
from ..values.walk import Plan
from . import numpy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..values.walk import Walk

#: On a storage that cannot be resized: the numpy array or the storage whose memory it uses, or None.
_LENDER = "_stepgraph_lender"


def _torch() -> Any:
    return __import__("torch")


def _memory(storage: Any) -> memoryview:
    """Not through `numpy()`, after which a storage can no longer be resized."""
    if not storage.nbytes():
        return memoryview(b"")
    storage = storage.cpu()
    raw = (stdlib("ctypes").c_char * storage.nbytes()).from_address(storage.data_ptr())
    raw.storage = storage
    return memoryview(raw).cast("B")


def _reduce_storage(walk: Walk, storage: Any) -> Any:
    device, size = str(storage.device), storage.nbytes()
    if device == "meta":
        return new_storage, (size, device, [])
    if device == "cpu" and not storage.resizable():
        if _LENDER not in vars(storage):
            array = numpy.find_owner(walk, storage.data_ptr(), size)
            vars(storage)[_LENDER] = _lending_storage(walk, storage) if array is None else array
        lender = vars(storage)[_LENDER]
        if type(lender) is type(storage):
            return storage_in_storage, (lender, storage.data_ptr() - lender.data_ptr(), size)
        if lender is not None:
            return storage_in_array, (lender, storage.data_ptr() - numpy.address_of(lender), size)
    key = (storage.data_ptr(), (size,), device, 1)
    return new_storage, (size, device, walk.buffer(key, storage, size, lambda: _memory(storage)))


def _lending_storage(walk: Walk, borrower: Any) -> Any:
    """DLPack makes a second storage on the memory of the first."""
    if "storages" not in walk.notes:
        torch = _torch()
        tensors = [one for one in numpy.near_variables(torch.Tensor) if type(one) in (torch.Tensor, torch.nn.Parameter)]
        plain = [one for one in tensors if one.is_cpu and one.layout == torch.strided and not one.is_nested]
        walk.notes["storages"] = [(one.data_ptr(), one) for one in map(torch.Tensor.untyped_storage, plain)]
    address, size = borrower.data_ptr(), borrower.nbytes()
    covering = (one for start, one in walk.notes["storages"] if start <= address <= start + one.nbytes() - size)
    return next((one for one in covering if size and (one.resizable() or vars(one).get(_LENDER, one) is None)), None)


def storage_in_storage(owner: Any, offset: int, size: int) -> Any:
    storage = owner[offset : offset + size]
    vars(storage)[_LENDER] = owner
    return storage


def new_storage(size: int, device: str, content: list[Any]) -> Any:
    storage = _torch().UntypedStorage(size, device="meta" if device == "meta" else "cpu")
    if size and content:
        fill(_memory(storage), content)
    storage = storage if device in ("cpu", "meta") else storage.to(device=_torch().device(device))
    vars(storage)[_LENDER] = None
    return storage


def storage_in_array(owner: Any, offset: int, size: int) -> Any:
    storage = _torch().from_numpy(numpy.bytes_of(owner)[offset : offset + size]).untyped_storage()
    vars(storage)[_LENDER] = owner
    return storage


def array_in_storage(storage: Any) -> Any:
    return _tensor_in(storage, _torch().uint8, 0, (storage.nbytes(),), (1,)).numpy()


def _export(tensor: Any) -> tuple[Any, int, Any]:
    storage = tensor.untyped_storage()
    return storage, storage.data_ptr(), array_in_storage


def _reduce_tensor(walk: Walk, tensor: Any) -> Any:
    torch = _torch()
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return walk.opaque(tensor)
    hooks = [one for one in (tensor._backward_hooks, tensor._post_accumulate_grad_hooks) if one]
    grad = tensor.grad if tensor.is_leaf or tensor.retains_grad else None
    state = (grad, tensor.retains_grad, dict(vars(tensor)))
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        return walk.opaque(tensor, [state, hooks]) if tensor.requires_grad else by_protocol(walk, tensor)
    storage = tensor.untyped_storage()
    if storage is not tensor.untyped_storage():
        raise TypeError("this version of torch does not keep the identity of a storage")
    # Writing to a view matters to the graphs of its base, so it is made again as a view.
    base = tensor._base
    is_view = base is not None and not base.requires_grad and base.dtype == tensor.dtype and not base.is_conj()
    place = (base if is_view else storage, tensor.dtype, tensor.storage_offset(), tuple(tensor.shape), tensor.stride())
    flags = (tensor.requires_grad, tensor.is_inference(), tensor.is_conj(), tensor.is_neg())
    graph = None if tensor.grad_fn is None else _describe_graph(walk, tensor.grad_fn)
    arguments = (type(tensor), place, flags, graph)
    if hooks:
        return walk.unsavable(tensor, [arguments, state, hooks])
    return new_tensor, arguments, state, None, None, fill_tensor


def _tensor_in(storage: Any, dtype: Any, offset: int, shape: Any, strides: Any) -> Any:
    return _torch().empty(0, dtype=dtype, device=storage.device).set_(storage, offset, shape, strides)


def new_tensor(cls: Any, place: tuple[Any, ...], flags: tuple[bool, ...], graph: tuple[Any, ...] | None) -> Any:
    torch = _torch()
    holder, _, offset, shape, strides = place
    requires_grad, is_inference, is_conj, is_neg = flags
    with torch.inference_mode(is_inference), torch.enable_grad():
        tensor = holder.as_strided(shape, strides, offset) if isinstance(holder, torch.Tensor) else _tensor_in(*place)
        tensor = tensor.conj() if is_conj else tensor
        tensor = tensor._neg_view() if is_neg else tensor
        if graph:
            stand_ins.admit("it has an autograd graph", shown_by="grad_fn")
            name, signature, leaves = graph
            return _stand_in(name).apply([tensor, signature], *leaves)
        return tensor.requires_grad_(requires_grad) if cls is torch.Tensor else cls(tensor, requires_grad)


def fill_tensor(tensor: Any, state: tuple[Any, bool, dict[str, Any]]) -> None:
    grad, retains_grad, attributes = state
    if retains_grad:
        tensor.retain_grad()
    if grad is not None:
        tensor.grad = grad
    vars(tensor).update(attributes)


@cache
def _stand_in(name: str) -> Any:
    """A function whose node has this name, which the tensor's `repr` shows."""

    def forward(node: Any, given: list[Any], *leaves: Any) -> Any:
        node.stands_for = (name, given[1], list(leaves))
        return given[0].detach()

    def backward(node: Any, *gradients: Any) -> None:
        stand_ins.demand_originals()

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name, (_torch().autograd.Function,), methods)
    function._backward_cls.__name__ = name
    return function


@cache
def _saved_fields(node_type: Any) -> tuple[list[str], list[str]]:
    """The names of the tensors that such a node keeps for the backward pass, and of the other things."""
    names = dir(node_type)
    tensors = [name for name in names if name.startswith("_raw_saved_")]
    return tensors, [name for name in names if name.startswith("_saved_") and f"_raw{name}" not in tensors]


def _describe_graph(walk: Walk, top: Any) -> tuple[str, str, list[Any]]:
    """The name of its last node, a digest of all that a backward pass would use, and the leaves that it changes."""
    if hasattr(top, "stands_for"):
        walk.facts.has_stand_in = True
        name, digest, held = top.stands_for
        return name, digest, list(held)
    signature, leaves = sha256(), []
    nodes, numbers = [top], {top: 0}
    for node in nodes:
        if hasattr(node, "stands_for"):
            walk.facts.has_stand_in = True
            signature.update(node.stands_for[1].encode())
        elif isinstance(node, _torch().autograd.function.BackwardCFunction):
            walk.opaque(node, [])
        elif hasattr(node, "variable"):
            leaves.append(node.variable)
        else:
            _hash_saved(node, signature)
        edges = node.next_functions
        for earlier, _ in edges:
            if earlier is not None and earlier not in numbers:
                numbers[earlier] = len(nodes)
                nodes.append(earlier)
        signature.update(repr((type(node).__name__, [(numbers.get(earlier), at) for earlier, at in edges])).encode())
    return type(top).__name__, signature.hexdigest(), leaves


def _hash_saved(node: Any, signature: Any) -> None:
    """A backward pass frees the tensors, after which another one raises."""
    tensors, others = _saved_fields(node.__class__)
    try:
        signature.update(repr([getattr(node, name) for name in others]).encode())
        found = [getattr(node, name) for name in tensors]
    except RuntimeError:
        return
    for saved in [one for held in found for one in (held if isinstance(held, tuple) else [held])]:
        data = saved.data
        signature.update(b"freed" if data is None else _memory(data.detach().to_dense().clone().untyped_storage()))


def _reduce_optimizer(walk: Walk, optimizer: Any) -> Any:
    """Its own pickle leaves out the hooks, and what a scheduler has attached."""
    return new_optimizer, (type(optimizer),), *reduce_fields(walk, optimizer)[2:]


def new_optimizer(cls: Any) -> Any:
    """The first optimizer of a class wraps the class's `step`, and a scheduler refers to the wrapped one."""
    optimizer: Any = object.__new__(cls)
    if isinstance(optimizer, _torch().optim.Optimizer) and cls.__module__.startswith("torch."):
        optimizer._patch_step_function()
    return optimizer


def _state_of(generator: Any) -> bytes:
    return bytes(_memory(generator.get_state().untyped_storage()))


def _as_state(state: bytes) -> Any:
    return _tensor_in(new_storage(len(state), "cpu", [state]), _torch().uint8, 0, (len(state),), (1,))


def new_generator(device: str, state: bytes) -> Any:
    return _torch().Generator(device).set_state(_as_state(state))


def _read_random(torch: Any) -> dict[str, Any]:
    """A device that has not been used yet takes the seed when it is."""
    generators = [torch.default_generator, *(torch.cuda.default_generators if torch.cuda.is_initialized() else ())]
    return {"state": (torch.initial_seed(), *map(_state_of, generators))}


def _write_random(torch: Any, values: dict[str, Any]) -> None:
    seed, own, *of_devices = values["state"]
    torch.manual_seed(seed)
    torch.set_rng_state(_as_state(own))
    for device, state in enumerate(of_devices):
        torch.cuda.set_rng_state(_as_state(state), device)


def _read_modes(torch: Any) -> dict[str, Any]:
    only_warns = torch.is_deterministic_algorithms_warn_only_enabled()
    return {
        "grad_enabled": torch.is_grad_enabled(),
        "default_dtype": torch.get_default_dtype(),
        "num_threads": torch.get_num_threads(),
        "anomaly_enabled": torch.is_anomaly_enabled(),
        "deterministic": (torch.are_deterministic_algorithms_enabled(), only_warns),
    }


def _write_modes(torch: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if name == "deterministic":
            torch.use_deterministic_algorithms(value[0], warn_only=value[1])
        else:
            getattr(torch, f"set_{name}")(value)


def _other_modes(torch: Any) -> object:
    autocast = [torch.is_autocast_enabled(device) for device in ("cpu", "cuda")]
    precision = [getattr(one, "fp32_precision", None) for one in (torch.backends, torch.backends.cuda.matmul)]
    return torch.is_inference_mode_enabled(), autocast, precision, torch._C._len_torch_function_stack()


_PRINTING = ("precision", "threshold", "edgeitems", "linewidth", "sci_mode")
_OPTIONS = [
    *(f"_tensor_str.PRINT_OPTS.{name}" for name in _PRINTING),
    *(f"backends.cudnn.{name}" for name in ("enabled", "benchmark", "deterministic")),
    "utils.hooks.RemovableHandle.next_id",
]

adapter = BuiltinAdapter(
    "torch",
    includes=["functorch", "torchgen"],
    settings={
        "torch": Setting("torch", _read_modes, _write_modes),
        "torch.options": Attributes("torch", *_OPTIONS),
        "torch.random": Generator("torch", _read_random, _write_random),
    },
    native_state=_other_modes,
    setters=["torch.set_flush_denormal", "torch.set_num_interop_threads"],
    caches=[
        "Storage",
        "torch._dynamo",
        "torch.fx",
        "torch._inductor",
        "torch._ops",
        "torch.cuda",
        "torch.xpu",
        "torch.mtia",
        "torch.autograd.profiler",
        "step",
        "smart_apply",
    ],
    environment=["OMP_", "MKL_", "CUDA_", "CUBLAS_"],
    immutable=["dtype", "device", "Size", "layout", "memory_format"],
).knowing(
    plans={
        "Tensor": Plan(_reduce_tensor, exports=_export),
        "UntypedStorage": Plan(_reduce_storage, lasting=True),
        "Generator": Plan(lambda walk, it: (new_generator, (str(it.device), _state_of(it)))),
        "Optimizer": Plan(_reduce_optimizer, inherited=True),
    },
    survives_fork=["libtorch_cpu", "libpthreadpool"],
    seeders=["manual_seed", "manual_seed_all", "set_rng_state", "get_rng_state", "initial_seed", "fork_rng"],
)
