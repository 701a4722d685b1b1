"""Has a fork hash and send a step's large values while the next step runs."""

from __future__ import annotations

from ..process.frames import from_json, to_json
from ..values.buffers import hash_all, known_hashes
from ..values.postponed import filled_in, is_placeholder, postponed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..interpreter import Interpreter, SendBlob
    from ..process.forks import Forks
    from .records import Message

#: Less than this is sent faster than a fork is made.
_BACKGROUND_BYTES = 16 << 20
#: The host looks into a blob of up to this size before it records the step.
_SMALL_BYTES = 1 << 20


def _hash(blobs: dict[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
    """The hash for each placeholder, and the blobs by their hashes."""
    chunks = {key: content for key, content in blobs.items() if is_placeholder(key) and key not in postponed}
    hashes = postponed.work_out(zip(chunks, hash_all(list(chunks.values())), strict=True))
    return hashes, {
        hashes.get(key, key): filled_in(content, hashes) if key in postponed else content
        for key, content in blobs.items()
    }


class Storing:
    def __init__(self, interpreter: Interpreter, forks: Forks) -> None:
        self._interpreter, self._channel, self._forks = interpreter, interpreter.channel, forks
        #: The number of the fork whose hashes this process has yet to learn.
        self._awaited: int | None = None

    def catch_up(self) -> None:
        """Before values are compared with what they were."""
        number, self._awaited = self._awaited, None
        if number is not None:
            self._learn(self._channel.call({"kind": "hashes", "number": number}))

    def in_background(self, conclude: Callable[[SendBlob], Message]) -> Message:
        """Calls `conclude`, and takes over the large blobs that it saves."""
        blobs: dict[str, Any] = {}

        def withhold(hashed: str, content: Any) -> None:
            if len(content) > _SMALL_BYTES or is_placeholder(hashed):
                blobs[hashed] = content
            else:
                self._interpreter.send_blob(hashed, content)

        try:
            reply = conclude(withhold)
            return reply if self._start_fork(blobs) else self._send_now(reply, blobs)
        finally:
            postponed.clear()

    def _start_fork(self, blobs: dict[str, Any]) -> bool:
        sizes = {hashed: len(content) for hashed, content in blobs.items()}
        if sum(sizes.values()) < _BACKGROUND_BYTES:
            return False
        number = self._channel.call({"kind": "saving", "sizes": sizes})
        if not self._forks.send_in_background(number, lambda: _hash(blobs)):
            self._channel.call({"kind": "not-saving"})
            return False
        self._awaited = number if postponed else None
        for key in [key for key in blobs if key in postponed and len(blobs[key]) <= _SMALL_BYTES]:
            self._interpreter.send_blob(key, blobs[key])
        return True

    def _send_now(self, reply: Message, blobs: dict[str, Any]) -> Message:
        hashes, blobs = _hash(blobs)
        for hashed, content in blobs.items():
            self._interpreter.send_blob(hashed, content)
        if not hashes:
            return reply
        self._learn(hashes)
        return {**reply, "copies": from_json(filled_in(to_json(reply["copies"]).encode(), hashes).decode())}

    def _learn(self, hashes: dict[str, str]) -> None:
        known_hashes.learn(hashes)
        for root in self._interpreter.live.roots():
            root.facts.learn(hashes)
