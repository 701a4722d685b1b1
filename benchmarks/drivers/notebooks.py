"""Executes the notebooks below the current folder with nbclient or jupyter-cache, and writes them to a folder.

Prints the list of those that it executed.
"""

import json
import sys
from pathlib import Path

import nbformat

tool, output = sys.argv[1:]
files = sorted(one for one in Path().rglob("*.ipynb") if not one.parts[0].startswith("."))
# Some name a kernel of their author's.
OPTIONS = {"kernel_name": "python3", "timeout": None}


def save(notebook: nbformat.NotebookNode, file: Path) -> None:
    (output / file).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, output / file)


if tool == "nbclient":
    from nbclient import NotebookClient

    for file in files:
        resources = {"metadata": {"path": str(file.parent)}}
        save(NotebookClient(nbformat.read(file, 4), resources=resources, **OPTIONS).execute(), file)
    executed = files
else:
    from jupyter_cache import get_cache
    from jupyter_cache.base import CacheBundleIn
    from jupyter_cache.executors.utils import single_nb_execution

    # As MyST-NB and Jupyter Book use it.
    cache, executed = get_cache(".jupyter_cache"), []
    for file in files:
        notebook = nbformat.read(file, 4)
        try:
            notebook = cache.merge_match_into_notebook(notebook)[1]
        except KeyError:
            result = single_nb_execution(notebook, cwd=str(file.parent), allow_errors=False, **OPTIONS)
            if result.err:
                sys.exit(f"{file}: {result.exc_string}")
            cache.cache_notebook_bundle(CacheBundleIn(notebook, str(file)), check_validity=False, overwrite=True)
            executed.append(file)
        save(notebook, file)
print(json.dumps([str(file) for file in executed]))
