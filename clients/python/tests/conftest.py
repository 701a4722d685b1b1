"""The tests run against the built command: `npm run build` comes first."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stepgraph import Session

CLIENT = Path(__file__).parents[1]
TOKEN = "test-token"


@pytest.fixture(scope="session", autouse=True)
def command_on_path(tmp_path_factory):
    command = tmp_path_factory.mktemp("bin") / "stepgraph"
    words = [shutil.which("node"), str(CLIENT.parents[1] / "dist/src/cli/main.js")]
    command.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    command.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(command.parent), os.pathsep)
        patch.setenv("PYTHONPATH", str(CLIENT / "src"))
        yield


@pytest.fixture(scope="session")
def server(command_on_path):
    """The arguments by which clients reach a shared server."""
    command = ["stepgraph", "serve", "--attached", "--python", sys.executable]
    environment = {**os.environ, "STEPGRAPH_TOKEN": TOKEN}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield {"url": process.stdout.readline().strip(), "token": TOKEN}


@pytest.fixture
def session(server):
    with Session.open(**server) as opened:
        yield opened
