"""The oracle for Python: plain top-to-bottom execution in a new interpreter, in the current folder.

Takes a JSON list of {id, source} on stdin, stops at the first error, and writes {id: {stdout, error}} to argv[1].
"""

import ast
import json
import os
import sys
import tempfile
import types


def main():
    steps, result_file, dumps, real_open = json.load(sys.stdin), sys.argv[1], json.dumps, open
    program = types.ModuleType("__main__")
    sys.modules["__fresh__"], sys.modules["__main__"] = sys.modules["__main__"], program
    sys.path[0], sys.argv[:], sys.dont_write_bytecode = "", [""], True
    out = sys.stdout
    out.reconfigure(encoding="utf-8", line_buffering=True)
    results = {}
    with tempfile.TemporaryFile() as heard:
        os.dup2(heard.fileno(), 1)
        for step in steps:
            start, error = os.fstat(1).st_size, None
            try:
                code = compile(step["source"], f"<step {step['id']}>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
                if waiting := eval(code, vars(program)):
                    __import__("asyncio").run(waiting)
            except BaseException as raised:
                error = f"{type(raised).__name__}: {raised}"
            out.flush()
            text = os.pread(1, os.fstat(1).st_size - start, start).decode()
            results[step["id"]] = {"stdout": text, "error": error}
            if error:
                break
    with real_open(result_file, "w", encoding="utf-8") as file:
        file.write(dumps(results, separators=(",", ":")))
    # A kernel that is still alive has not flushed the files that steps left open either.
    os._exit(0)


main()
