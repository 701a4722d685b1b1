"""All that observes libraries, put together."""

from __future__ import annotations

from ..support import top_level
from .calls import Calls
from .import_graph import ImportGraph
from .import_inputs import ImportInputs
from .library_state import LibraryState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ..state.places import Environment
    from .library_state import Observation
    from .world import World

    Unnoticed = Callable[[Callable[[], Any]], Any]


class Libraries:
    def __init__(self, environment: Environment, world: World) -> None:
        self.environment = environment
        self.graph = ImportGraph()
        self.inputs = ImportInputs(self.graph, environment, world)
        self.state = LibraryState(self.graph)
        self._calls = Calls(self.graph)

    def install(self) -> None:
        self._calls.install()

    def before_load(self, module: str, *, by_session: bool) -> None:
        """A library's module is about to run."""
        self.graph.mark_library()
        if by_session:
            self.state.reach(top_level(self.graph.outermost))
        self.state.pause(module, by_session=by_session)
        if "." not in module:
            self.inputs.on_package(module)

    def after_load(self, module: str) -> None:
        self._calls.wrap(top_level(module))

    def index(self, reached: Iterable[str] | None) -> None:
        """Before a checkpoint, so that it is not done again after each resume, nor copies every page that it reads."""
        if reached is not None:
            self.graph.begin()
            self.state.index(reached)

    def begin(self, reached: Iterable[str] | None) -> None:
        """With None, the step can change no library, or only imports."""
        self.graph.begin()
        if reached is not None:
            self.state.begin(reached)
        self.graph.begin()
        self._calls.begin()

    def unnoticed(self, work: Callable[[], Any]) -> Any:
        """Does the kernel's own work in the midst of a step. The packages that it uses do not count as the step's."""
        used, entered = set(self.graph.used), set(self._calls.entered)
        try:
            return work()
        finally:
            self.graph.used &= used
            self._calls.entered &= entered

    def end(self) -> Observation:
        used = set(self.graph.used)
        found = self.state.end()
        found.setters |= self._calls.setters
        found.drawn = dict(self._calls.draws)
        found.used = used | self._calls.entered
        found.loaded = set(self.graph.loaded)
        found.import_seconds = self.graph.seconds
        return found
