"""Drives one Python contender through its own client library. The requests are described in ../contenders.mjs."""

import json
import logging
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Result = dict[str, Any]
TIMEOUT_S = 600


def since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Plain:
    def open(self) -> None:
        command = [sys.executable, str(Path(__file__).with_name("plain.py"))]
        # Linux can share the processor out by session, and every other kernel has its own.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
        )

    def append(self, source: str) -> Result:
        print(json.dumps(source), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self) -> None:
        self.process.communicate()


class Jupyter:
    def __init__(self, module: str) -> None:
        from jupyter_client.kernelspec import KernelSpec
        from jupyter_client.manager import KernelManager

        class Manager(KernelManager):
            # An installed kernel spec may name another interpreter.
            kernel_spec = KernelSpec(argv=[sys.executable, "-m", module, "-f", "{connection_file}"], language="python")

        self.new_manager = Manager

    def open(self) -> None:
        self.manager = self.new_manager(ip="127.0.0.1")
        self.manager.start_kernel(stdout=sys.stderr)
        self.client = self.manager.client()
        self.client.start_channels(hb=False)
        # The client's wait_for_ready ends with 0.2 s of idle waiting, which is no part of the kernel's start.
        deadline = time.monotonic() + TIMEOUT_S
        self.client.kernel_info(reply=True, timeout=TIMEOUT_S)
        while not self.client.iopub_channel.socket.poll(10):
            if time.monotonic() > deadline:
                raise TimeoutError("The kernel publishes nothing.")
            self.client.kernel_info(reply=True, timeout=TIMEOUT_S)

    def append(self, source: str) -> Result:
        printed = []

        def collect(message: Result) -> None:
            if message["msg_type"] == "stream" and message["content"]["name"] == "stdout":
                printed.append(message["content"]["text"])

        start = time.perf_counter()
        reply = self.client.execute_interactive(source, output_hook=collect, allow_stdin=False, timeout=TIMEOUT_S)
        ms = since(start)
        if reply["content"]["status"] != "ok":
            raise RuntimeError(reply["content"])
        return {"ms": ms, "stdout": "".join(printed)}

    def close(self) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


class Marimo:
    """Its kernel alone, as its editor extension starts it: no web server stands in between."""

    def __init__(self) -> None:
        from marimo._ast.app_config import _AppConfig
        from marimo._config.config import DEFAULT_CONFIG
        from marimo._ipc.queue_manager import QueueManager
        from marimo._ipc.types import KernelArgs
        from marimo._runtime import commands

        self.commands = commands
        self.new_queues = QueueManager.create
        self.arguments = lambda connection: KernelArgs(
            configs={},
            app_metadata=commands.AppMetadata(query_params={}, cli_args={}, app_config=_AppConfig()),
            user_config=DEFAULT_CONFIG,
            log_level=logging.ERROR,
            profile_path=None,
            connection_info=connection,
            parent_pid=os.getpid(),
        )
        self.cells = 0

    def open(self) -> None:
        self.queues, connection = self.new_queues()
        command = [sys.executable, "-m", "marimo._ipc.launch_kernel"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process.stdin.write(self.arguments(connection).encode_json())
        self.process.stdin.close()
        if self.process.stdout.readline().strip() != b"KERNEL_READY":
            raise RuntimeError("marimo's kernel did not start.")

    def append(self, source: str) -> Result:
        self.cells += 1
        cell = f"c{self.cells}"
        printed = []
        start = time.perf_counter()
        request = self.commands.ExecuteCellCommand(cell_id=cell, code=source)
        self.queues.control_queue.put(self.commands.ExecuteCellsCommand(execution_requests=[request]))
        while (message := json.loads(self.queues.stream_queue.get(timeout=TIMEOUT_S)))["op"] != "completed-run":
            console = message.get("console") or []
            parts = console if isinstance(console, list) else [console]
            printed += [part["data"] for part in parts if part["channel"] == "stdout"]
        ms = since(start)
        if message["outcome"] != "succeeded":
            raise RuntimeError(message)
        return {"ms": ms, "stdout": "".join(printed)}

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.queues.close_queues()


class Client:
    """stepgraph's own client, on a private server that the built command runs."""

    def open(self) -> None:
        root = Path(__file__).parents[2]
        sys.path.insert(0, str(root / "clients/python/src"))
        from stepgraph import Session

        command = Path("stepgraph").absolute()
        command.write_text(f'#!/bin/sh\nexec node {shlex.quote(str(root / "dist/src/cli/main.js"))} "$@"\n')
        command.chmod(0o755)
        os.environ["PATH"] = f"{command.parent}{os.pathsep}{os.environ['PATH']}"
        self.session = Session.open()
        self.steps = 0

    def append(self, source: str) -> Result:
        self.steps += 1
        start = time.perf_counter()
        step = self.session.add_step(f"s{self.steps}", source)
        report = self.session.run()
        ms = since(start)
        if not report.ok:
            raise RuntimeError(report)
        return {"ms": ms, "stdout": self.session.get_step(step).stdout}

    def close(self) -> None:
        self.session.close()


CONTENDERS = {
    "stepgraph from Python": Client,
    "Python": Plain,
    "ipykernel": lambda: Jupyter("ipykernel_launcher"),
    "ipyflow": lambda: Jupyter("ipyflow.kernel"),
    "marimo": Marimo,
}


def main() -> None:
    kernel = CONTENDERS[sys.argv[1]]()
    running = False
    try:
        for line in sys.stdin:
            request = json.loads(line)
            start = time.perf_counter()
            if request["op"] == "close":
                running = False
                kernel.close()
            elif request["op"] == "open":
                kernel.open()
                running = True
            steps = [{"id": step["id"], **kernel.append(step["source"])} for step in request.get("steps", [])]
            ms = since(start) if request["op"] == "open" else sum(step["ms"] for step in steps)
            print(json.dumps({"ms": ms, "steps": steps}), flush=True)
    finally:
        if running:
            kernel.close()


if __name__ == "__main__":
    main()
