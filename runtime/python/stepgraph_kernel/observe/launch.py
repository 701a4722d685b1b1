"""Runs a kernel that is no Python, such as Node, under the tracer. This process stays as its parent.

The host listens to the tracer on descriptor 4. The command gets the control path as one more argument.
"""

from __future__ import annotations

import _signal
import os

from . import tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_HOST = 4


def main(command: list[str]) -> NoReturn:
    os.set_inheritable(_HOST, False)
    handover = tracer.prepare()
    child = os.fork() if handover else 0
    if not (handover and child):
        control = handover and handover.enter()
        # Python has set these aside, and `exec` would leave them so.
        for number in _signal.SIGPIPE, _signal.SIGXFSZ:
            _signal.signal(number, _signal.SIG_DFL)
        os.execv(command[0], [*command, control] if control else command)
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    os.closerange(0, _HOST)
    os.chdir("/")
    handover.serve(_HOST)
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        if os.WTERMSIG(status) != _signal.SIGKILL:
            _signal.signal(os.WTERMSIG(status), _signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))
