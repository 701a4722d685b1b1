import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from stepgraph import Session, StepgraphError

CALLER = """
import os, time
from stepgraph import Session

session = Session.open(functions={"triple": lambda n: n * 3})
session.add_step("a", "x = triple(2)")
print(session.run().executed, session.get("x"), flush=True)
# A forked worker that lives on must not keep the server alive.
if os.fork() == 0:
    print(os.getpid(), flush=True)
time.sleep(600)
"""


def descendants(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        for child in map(int, (task / "children").read_text().split()):
            found += [child, *descendants(child)]
    return found


def is_alive(pid):
    with suppress(OSError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def test_it_ends_with_its_caller_even_after_kill_9(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", CALLER], stdout=subprocess.PIPE, text=True, env=environment) as caller:
        try:
            assert caller.stdout.readline() == "['a'] 6\n"
            worker = int(caller.stdout.readline())
            started = set(descendants(caller.pid)) - {worker}
        finally:
            caller.kill()
    deadline = time.monotonic() + 60
    while any(map(is_alive, started)) and time.monotonic() < deadline:
        time.sleep(0.05)
    os.kill(worker, signal.SIGKILL)
    assert len(started) > 1
    assert [pid for pid in started if is_alive(pid)] == []
    assert list(tmp_path.iterdir()) == []


def test_it_runs_on_this_interpreter_in_a_folder_of_yours_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    (tmp_path / "given.txt").write_text("hello")
    options = {"workspace": tmp_path, "state_dir": tmp_path / "state", "env": {"GIVEN": "yes"}}
    with Session.open(**options) as session:
        source = "seen = sys.prefix, os.getenv('SOME_API_KEY'), os.getenv('GIVEN'), open('given.txt').read()"
        session.add_step("a", f"import os, sys\n{source}")
        session.run()
        assert session.info.sandbox == "bubblewrap"
        assert session.files() == {"given.txt": 5}
    with Session.open(**options) as session:
        assert session.run().executed == []
        assert session.get("seen") == (sys.prefix, None, "yes", "hello")
        session.delete()
    assert (tmp_path / "given.txt").read_text() == "hello"


def test_errors_say_what_is_missing(tmp_path, monkeypatch):
    with pytest.raises(StepgraphError, match="PYTHON_NOT_FOUND"):
        Session.open(python=tmp_path / "python")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StepgraphError, match=r"not on the PATH.*nodejs\.org.*npm link"):
        Session.open()
    (tmp_path / "stepgraph").write_text("#!/usr/bin/env node\n")
    (tmp_path / "stepgraph").chmod(0o755)
    with pytest.raises(StepgraphError, match=r"needs Node.*nodejs\.org"):
        Session.open()
