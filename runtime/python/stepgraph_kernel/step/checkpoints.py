"""Where an execution meets the forks of process/forks.py. The host decides which checkpoints are worth taking."""

from __future__ import annotations

import os
import sys
from time import perf_counter

from ..adapters.forking import Pools, has_pending_displays
from ..packages import in_stdlib
from ..process.forks import Forks
from ..process.shared import stamp
from ..process.unsafe import UnsafeForkError
from ..state.package_states import IMPORTED
from ..state.places import subject_of
from ..state.settings import Generator
from ..support import top_level
from ..values.buffers import known_hashes
from .gates import Gate, with_gates
from .storing import Storing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interpreter import Interpreter
    from ..process.worker import SupervisedChannel
    from ..state.settings import Values
    from ..values.facts import Facts
    from .records import Message, Prepared

#: A smaller value that has been saved is restored faster than the host can be asked about a checkpoint.
_SMALL_BYTES = 1 << 18
#: A step gets a checkpoint between two statements once it has run this long, and this many times as long as a fork.
_SLOW_SECONDS = 0.2
_SLOW_FORKS = 40


def _is_costly(facts: Facts) -> bool:
    return facts.opaque or facts.obstacle is not None or bool(facts.buffers) or facts.size > _SMALL_BYTES


class Checkpoints:
    def __init__(self, interpreter: Interpreter, channel: SupervisedChannel, configuration: Message) -> None:
        self._interpreter = interpreter
        self._channel = channel
        self._forced = configuration["checkpoints"] == "forced"
        self._pools = Pools()
        self._fork_seconds = 0.0
        self._is_copy = False
        self._generators: list[tuple[Generator, Values | None]] = []
        self._has_ended_step = False
        self.forks = Forks(channel, self)
        self.storing = Storing(interpreter, self.forks) if configuration.get("savesInBackground") else None

    def holdings(self) -> Message:
        interpreter = self._interpreter
        imports = [(location, subject_of(location)) for location in interpreter.live.of_kind("import")]
        changed = [f"package:{package}" for package in interpreter.package_states.tokens]
        loaded = [one for one, name in imports if name in sys.modules and not in_stdlib(top_level(name))]
        packages = [one for one in interpreter.live.of_kind("package") if subject_of(one) in sys.modules]
        as_imported = [one for one in packages if interpreter.live.token(one) == IMPORTED and one not in changed]
        return {
            "tokens": [*interpreter.live.tokens(), *interpreter.package_states.tokens.values()],
            "imports": loaded + as_imported,
            "irreversible": changed,
        }

    def offer(self, prepared: Prepared) -> bool:
        """Before a step that may spoil what is slow to make again. True in a worker resumed from the checkpoint."""
        reach = prepared.reach
        roots = [root for root in reach.roots.values() if root.location not in prepared.unchanged]
        roots += prepared.setup.replaced
        uses_libraries = bool(reach.libraries) and not reach.only_imports and not prepared.unchanged
        irreversible = reach.is_likely_to_change_packages or uses_libraries
        if not (self._forced or irreversible or any(_is_costly(root.facts) for root in roots)):
            return False
        reads = sorted(reach.reads | {root.location for root in roots if _is_costly(root.facts)})
        offer = {"holdings": self.holdings(), "reads": reads, "irreversible": irreversible}
        number = self._channel.call({"kind": "checkpoint", **offer})
        if number is not None:
            self._interpreter.libraries.index(reach.watched_packages)
        return self._take(number)

    def reseed(self) -> None:
        """Every copy of a checkpoint would draw the same numbers from a generator that nobody has seeded."""
        interpreter = self._interpreter
        for location, setting in interpreter.settings.items() if self._is_copy else ():
            if isinstance(setting, Generator) and location not in interpreter.live.view:
                setting.clear(location)

    def add_gates(self, prepared: Prepared) -> None:
        source, request = prepared.source, prepared.request
        # A library stays imported when its step is executed again.
        if source.only_imports and all(self._interpreter.is_library(top_level(name)) for name in source.own_imports):
            return
        # Lines that IPython has rewritten are not those that the host knows.
        if source.text.rstrip() == request["source"].rstrip():
            source.body = with_gates(source, lambda: Gate(self._gate_seconds, self._offer_below))

    def has_ended_step(self) -> bool:
        """Whether this worker has just been resumed at a gate."""
        ended, self._has_ended_step = self._has_ended_step, False
        return ended

    def _gate_seconds(self) -> float:
        return 0 if self._forced else max(_SLOW_SECONDS, _SLOW_FORKS * self._fork_seconds)

    def _offer_below(self, line: int) -> bool:
        # A profiler or a debugger would see the kernel at work.
        if has_pending_displays() or sys.getprofile() or sys.gettrace():
            return False
        number = self._channel.call({"kind": "statement", "lastLine": line, "holdings": self.holdings()})
        self._has_ended_step = bool(self._interpreter.watcher.quietly(self._take, number))
        if self._has_ended_step:
            self._channel.notify({"kind": "started"})
        return self._has_ended_step

    def stand_in(self) -> bool | None:
        """True in a copy that is to run a peek, False once that has replied, and None if there can be no copy."""
        try:
            return self.forks.stand_in()
        except UnsafeForkError:
            return None

    def _take(self, number: int | None) -> bool:
        if number is None:
            return False
        started, notice = perf_counter(), {"kind": "checkpoint", "number": number}
        try:
            if self.forks.checkpoint(number):
                return True
        except UnsafeForkError as error:
            notice["obstacle"] = str(error)
        self._fork_seconds = perf_counter() - started
        self._channel.notify({**notice, "ms": self._fork_seconds * 1000})
        return False

    # What `Forks` asks for.

    def before_fork(self) -> tuple[str, ...]:
        dispensable = self._pools.stop(self._interpreter.live.variables)
        known_hashes.before_fork()
        generators = [one for one in self._interpreter.settings.values() if isinstance(one, Generator)]
        self._generators = [(generator, generator.read()) for generator in generators]
        return dispensable

    def in_fork(self) -> None:
        known_hashes.in_fork()
        # Native code may have reseeded its generator in the copy.
        for generator, state in self._generators:
            generator.resume(state)
        self._interpreter.live.start_new_tokens()
        self._is_copy = True

    def after_fork(self) -> None:
        self._pools.restart()

    def own_descriptors(self) -> tuple[int, ...]:
        return (*known_hashes.descriptors, *self._interpreter.evaluator.descriptors)

    def tracked_files(self) -> set[str]:
        roots = self._interpreter.live.roots()
        return {path for root in roots for handle in root.facts.handles for path in handle.paths}

    def outside_state(self) -> object:
        """Of the temporary files that steps have made."""
        paths = []
        for root in sorted(self._interpreter.scratch.roots):
            paths.append(root)
            paths += [os.path.join(at, name) for at, folders, files in os.walk(root) for name in folders + files]
        return [(path, stamp(path)) for path in paths]
