"""Prints, as JSON, conformance cases made from the examples in an installed package's docstrings.

    python docstrings.py PACKAGE COUNT SEED

Each statement of an example is a step. An example is kept if it runs, touches no file and prints the same twice.
"""

import contextlib
import doctest
import importlib
import inspect
import io
import json
import os
import random
import re
import signal
import sys
import tempfile

ALIASES = {"numpy": "np", "pandas": "pd", "polars": "pl", "networkx": "nx", "xarray": "xr"}
PRINT = (
    "def show(value):\n    if value is not None:\n        print(__import__('re').sub('0x[0-9a-f]+', '', repr(value)))"
)
#: These reach the network, or print what differs from one process to the next.
AVOIDED = re.compile(
    r"http|fetch|download|clipboard|input\(|\bid\(|empty|getsizeof|now\(|today|/tmp|random|plot|datasets"
)


def documented(package):
    """The docstrings of the package's public names, and of their members."""
    found = {}
    owners = [(package.__name__, package)]
    for path, owner in owners:
        for name, member in inspect.getmembers_static(owner):
            own_module = inspect.ismodule(member) and member.__name__.startswith(package.__name__)
            inner = own_module or inspect.isclass(member)
            if not name.startswith(("_", "test")):
                found.setdefault(inspect.getdoc(member) or "", f"{path}.{name}")
                owners += [(f"{path}.{name}", member)] if inner and path.count(".") < 2 else []
    return sorted((path, text) for text, path in found.items() if ">>>" in text)


def as_step(source):
    with contextlib.suppress(SyntaxError):
        compile(source, "", "eval")
        return f"show(\n{source})"
    return source


def printed(sources):
    """What they print in a child process, or None."""
    reading, writing = os.pipe()
    if not os.fork():
        signal.alarm(20)
        with contextlib.suppress(BaseException), tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec("\n".join(sources), {"__name__": "__main__"})
            os.write(writing, b"" if os.listdir() else output.getvalue().encode()[:60000])
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        text = pipe.read()
    os.wait()
    return text or None


def cases(name, count, seed):
    examples = documented(importlib.import_module(name))
    chance = random.Random(seed)
    chance.shuffle(examples)
    imports = f"import numpy as np, {name} as {ALIASES.get(name, name)}"
    for path, text in examples:
        with contextlib.suppress(ValueError):
            sources = [f"{imports}\n{PRINT}"]
            sources += [as_step(example.source) for example in doctest.DocTestParser().get_examples(text)]
            suits = 5 <= len(sources) <= 20 and not AVOIDED.search("".join(sources))
            if count and suits and (first := printed(sources)) and first == printed(sources):
                count -= 1
                steps = {f"s{at}": source for at, source in enumerate(sources)}
                edits = [chance.randrange(2, len(sources) - 1), len(sources) - 1]
                changes = [{"edit": {f"s{at}": f"{sources[at]}\nprint()"}, "reuse": list(steps)[:at]} for at in edits]
                changes[1]["reopen"] = True
                yield {"name": path, "needs": [name], "steps": steps, "change": changes}


json.dump(list(cases(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))), sys.stdout)
