"""Plain Python: executes each line of JSON as top-level code, and answers with its time and output."""

import io
import json
import sys
import time

# The other drivers beside this one would shadow packages, such as `kernels`.
del sys.path[0]
namespace = {"__name__": "__main__"}
answers = sys.stdout
for line in sys.stdin:
    source = json.loads(line)
    sys.stdout = printed = io.StringIO()
    start = time.perf_counter()
    exec(source, namespace)
    ms = (time.perf_counter() - start) * 1000
    print(json.dumps({"ms": ms, "stdout": printed.getvalue()}), file=answers, flush=True)
