"""The Python kernel, for CPython and Pyodide alike."""
