"""What the libraries that a step imports have read of files and the environment, now or earlier in this process."""

from __future__ import annotations

from ..packages import packages
from ..state.places import subject_of
from ..support import digest, top_level

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from ..interpreter import Interpreter


def outdated_import(interpreter: Interpreter, imports: Iterable[str], just_loaded: Collection[str] = ()) -> str | None:
    """Why a library that a fresh run would first import in this step is not as that import would leave it."""
    libraries = interpreter.libraries
    nodes = libraries.graph.nodes_below(imports).difference(just_loaded)
    if not libraries.graph.inputs_of(nodes):
        return None
    earlier = libraries.graph.nodes_below(map(subject_of, interpreter.live.of_kind("import")))
    for node, inputs in libraries.graph.inputs_of(nodes - earlier).items():
        for location, found in inputs.items():
            if libraries.inputs.look(location) != found:
                return f"{node} read `{subject_of(location)}` as it was imported, and that has changed"
    return None


def import_inputs(interpreter: Interpreter, imports: Iterable[str]) -> tuple[set[str], dict[str, str]]:
    """The locations that were read, and a fingerprint for each package that found anything there."""
    graph = interpreter.libraries.graph
    by_package: dict[str, list[str]] = {}
    for name in imports:
        by_package.setdefault(packages.owner(top_level(name)), []).append(name)
    reads: set[str] = set()
    fingerprints = {}
    for package, names in by_package.items():
        inputs = {item for found in graph.inputs_of(graph.nodes_below(names)).values() for item in found.items()}
        reads.update(location for location, _ in inputs)
        if present := sorted((location, found) for location, found in inputs if found):
            fingerprints[package] = digest(present)
    return reads, fingerprints
