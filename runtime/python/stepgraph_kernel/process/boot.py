"""The first file that an interpreter runs. It makes the kernel's modules, which the host sends, importable.

It is sent as text ahead of the others, so it imports none of them until then.
"""

import _json
import gc
import marshal
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any


class SentModules:
    """Finds and loads the kernel's modules without touching the file system or `sys.path`."""

    def __init__(self, compiled: "dict[str, tuple[str, bytes]]") -> None:
        #: By name, each module's file and its marshalled code. Most starts need only some of them.
        self.compiled = compiled

    def get_code(self, name: str) -> "CodeType":
        code: CodeType = marshal.loads(self.compiled[name][1])
        return code

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in self.compiled:
            return None
        file = self.compiled[name][0]
        spec = ModuleSpec(name, self, origin=file, is_package=file.endswith("__init__.py"))  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        exec(self.get_code(module.__name__), vars(module))


def install(sources: "dict[str, dict[str, str]]", cached: bytes = b"") -> bytes:
    """Takes either the sources or the bytecode that an earlier call returned for the host to cache."""
    tag = MAGIC_NUMBER + sys.version.encode() + b"\0"
    if cached and not cached.startswith(tag):
        sys.exit("outdated bytecode")
    compiled = marshal.loads(memoryview(cached)[len(tag) :]) if cached else {}
    for name, source in sources.items():
        code = compile(source["text"], source["file"], "exec", dont_inherit=True, optimize=0)
        compiled[name] = (source["file"], marshal.dumps(code))
    sys.meta_path.insert(0, SentModules(compiled))
    # The current folder joins the path only after the kernel's imports, which a file in it could shadow.
    sys.path[:] = [entry for entry in sys.path if entry]
    sys.argv[:] = [""]
    return b"" if cached else tag + marshal.dumps(compiled)


def read_boot_frame() -> "tuple[Any, list[bytes]]":
    read = sys.stdin.buffer.read
    count = int.from_bytes(read(13)[1:5], "little")
    lengths = [int.from_bytes(read(8), "little") for _ in range(count)]
    text, *parts = [read(length) for length in lengths]
    # What the C parser asks of a decoder. The json module is slow to import.
    hooks = dict(object_hook=None, object_pairs_hook=None, parse_float=float, parse_constant=float, parse_int=int)
    return _json.make_scanner(type("Decoder", (), {"strict": True, **hooks})())(text.decode(), 0)[0], parts


def main() -> None:
    """Starts a CPython kernel."""
    # The imports make no garbage. The worker and the supervisor each turn the collector on again.
    gc.disable()
    settings, parts = read_boot_frame()
    bytecode = install(settings.get("sources", {}), *parts)

    from stepgraph_kernel.process.start import start

    start(settings["workspace"], settings.get("memoryMb"), bytecode, settings.get("traceFiles", False))
