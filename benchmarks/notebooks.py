"""Runs a repository of public notebooks under stepgraph, nbclient and jupyter-cache, and prints a table in Markdown.

    PYTHON benchmarks/notebooks.py --repos DIR [--only PATTERN]

docs/benchmarks.md gives the method. The notebooks are those of notebooks.tsv. DIR holds their git repositories as
OWNER+NAME/repo, and one that is missing is cloned there. PYTHON needs the packages of notebooks-requirements.txt.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
CONTENDERS = ("stepgraph", "nbclient", "jupyter-cache")
ENV = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
EDITED = Path("statsmodels/examples/notebooks/quantile_regression.ipynb")
DATA = Path("PythonDataScienceHandbook/notebooks/data/state-areas.csv")
READER = Path("PythonDataScienceHandbook/notebooks/03.07-Merge-and-Join.ipynb")


def check_out(repos: Path, only: str, into: Path) -> None:
    for row in csv.DictReader((HERE / "notebooks.tsv").open(), delimiter="\t"):
        folder = Path(row["repo"].partition("/")[2])
        if not re.search(only, row["path"]) and folder / row["path"] not in (EDITED, READER):
            continue
        git_dir = repos / row["repo"].replace("/", "+") / "repo"
        if not git_dir.exists():
            url = f"https://github.com/{row['repo']}"
            subprocess.run(["git", "clone", "--bare", "--filter=blob:none", url, git_dir], check=True)
        git = ["git", "--git-dir", str(git_dir)]
        paths = [row["path"], *filter(None, row["data"].split(","))]
        names = subprocess.check_output([*git, "ls-tree", "-rz", "--name-only", row["commit"], *paths], text=True)
        for name in filter(None, names.split("\0")):
            shown = subprocess.run([*git, "show", f"{row['commit']}:{name}"], capture_output=True)
            if not shown.returncode:  # A mirror may lack its largest files, which no notebook here reads.
                (into / folder / name).parent.mkdir(parents=True, exist_ok=True)
                (into / folder / name).write_bytes(shown.stdout)
    (into / "README.md").write_text("Notebooks\n")


def code_cells(file: Path) -> list[dict]:
    cells = json.loads(file.read_text())["cells"]
    return [
        cell for cell in cells if cell["cell_type"] == "code" and re.search(r"(?m)^\s*[^#\s]", "".join(cell["source"]))
    ]


def run(contender: str, repository: Path, output: Path) -> tuple[float, int]:
    """Gives the seconds that the whole command took, and the number of cells that it executed."""
    if contender == "stepgraph":
        main = HERE.parent / "dist/src/cli/main.js"
        command = ["node", main, "run", ".", "--root", ".", "--python", sys.executable, "--output", output, "--json"]
    else:
        command = [sys.executable, HERE / "drivers/notebooks.py", contender, output]
    env = os.environ | ENV | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    started = time.perf_counter()
    ended = subprocess.run(command, cwd=repository, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    seconds = time.perf_counter() - started
    if ended.returncode:
        sys.exit(f"{contender} failed:\n{ended.stderr[-4000:]}")
    if contender == "stepgraph":
        return seconds, sum(len(file["executed"]) for file in json.loads(ended.stdout)["files"])
    return seconds, sum(len(code_cells(repository / name)) for name in json.loads(ended.stdout.splitlines()[-1]))


def edit_readme(repository: Path) -> None:
    (repository / "README.md").write_text("Notebooks, and how to run them\n")


def edit_late_cell(repository: Path) -> None:
    notebook = json.loads((repository / EDITED).read_text())
    last = [cell for cell in notebook["cells"] if cell["cell_type"] == "code" and cell["source"]][-1]
    last["source"] = "".join(last["source"]) + "\nprint('edited')"
    (repository / EDITED).write_text(json.dumps(notebook))


def edit_data(repository: Path) -> None:
    text = (repository / DATA).read_text()
    assert "Alabama,52423" in text
    (repository / DATA).write_text(text.replace("Alabama,52423", "Alabama,12"))


def texts(file: Path) -> list[str]:
    def text(output: dict) -> str:
        return "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))

    return ["".join(text(one) for one in cell["outputs"] if one.get("name") != "stderr") for cell in code_cells(file)]


#: Each change, and the notebook whose outputs must be those of nbclient after it.
CHANGES: list[tuple[str, Callable[[Path], None] | None, Path]] = [
    ("Cold", None, READER),
    ("The README changed", edit_readme, READER),
    ("One late cell edited", edit_late_cell, EDITED),
    ("One data file changed", edit_data, READER),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repos", type=Path, required=True)
    parser.add_argument(
        "--only", default="", help="for a trial: the two notebooks that are changed, and those that match"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        check_out(options.repos.resolve(), options.only, scratch / "source")
        notebooks = sorted((scratch / "source").rglob("*.ipynb"))
        for contender in CONTENDERS:
            shutil.copytree(scratch / "source", scratch / contender)
        print(f"{len(notebooks)} notebooks, {sum(len(code_cells(one)) for one in notebooks)} cells.", end=" ")
        versions = ", ".join(f"{name} {version(name)}" for name in ("ipython", "ipykernel", *CONTENDERS[1:]))
        print(f"CPython {sys.version.split()[0]}, {versions}. Load at the start: {os.getloadavg()[0]:.1f}.\n")
        print(f"| Run | {' | '.join(CONTENDERS)} | stepgraph / nbclient |\n|---|---|---|---|---|")
        wrong = False
        for turn, (name, change, checked) in enumerate(CHANGES):
            results = {}
            # Whoever went first would otherwise pay for reading the packages from disk and for their caches.
            if not turn:
                shutil.copytree(scratch / "source", scratch / "warm-up")
                run("nbclient", scratch / "warm-up", scratch / "warm-up.out")
            for contender in CONTENDERS[turn % 3 :] + CONTENDERS[: turn % 3]:
                if change:
                    change(scratch / contender)
                results[contender] = run(contender, scratch / contender, scratch / f"{contender}.out")
            # A summary of statsmodels shows the date and the time.
            shown = {
                one: [
                    re.sub(r"0x[0-9a-f]+|\d\d:\d\d:\d\d", "", text) for text in texts(scratch / f"{one}.out" / checked)
                ]
                for one in CONTENDERS
            }
            stale = {one: shown[one] != shown["nbclient"] for one in CONTENDERS}
            wrong |= stale["stepgraph"]
            row = [
                f"{results[one][0]:.1f} s, {results[one][1]} cells{', **wrong**' * stale[one]}" for one in CONTENDERS
            ]
            ratio = results["stepgraph"][0] / results["nbclient"][0]
            print(f"| {name} | {' | '.join(row)} | {ratio:.2f}x |", flush=True)
    sys.exit(wrong)


main()
