"""The first file that an interpreter runs. It makes the kernel's modules, which the host sends, importable.

It is sent as text ahead of the others, so it imports none of them until then.
"""

import _json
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

    def __init__(self, code: "dict[str, CodeType]") -> None:
        self.code = code

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in self.code:
            return None
        file = self.code[name].co_filename
        spec = ModuleSpec(name, self, origin=file, is_package=file.endswith("__init__.py"))  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        exec(self.code[module.__name__], vars(module))


def install(sources: "dict[str, dict[str, str]]", cached: bytes = b"") -> bytes:
    """Returns bytecode for the host to cache, or nothing if `cached` suits this interpreter."""
    tag = MAGIC_NUMBER + sys.version.encode() + b"\0"
    fresh = b""
    if cached.startswith(tag):
        code = marshal.loads(cached[len(tag) :])
    else:
        code = {
            name: compile(source["text"], source["file"], "exec", dont_inherit=True, optimize=0)
            for name, source in sources.items()
        }
        fresh = tag + marshal.dumps(code)
    sys.meta_path.insert(0, SentModules(code))
    # The current folder joins the path only after the kernel's imports, which a file in it could shadow.
    sys.path[:] = [entry for entry in sys.path if entry]
    sys.argv[:] = [""]
    return fresh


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
    settings, parts = read_boot_frame()
    bytecode = install(settings.pop("sources"), *parts)

    from stepgraph_kernel.process.start import start

    start(settings["workspace"], settings.get("memoryMb"), bytecode, settings.get("traceFiles", False))
