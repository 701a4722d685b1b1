// Packages that have no adapter: what is observed of them, and what is said when a step has to be replayed.
import { spawnSync } from "node:child_process";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { open, run, write } from "../session/support.js";
import { need, python } from "../support/environment.js";
import { writeFiles } from "../support/promise.js";
import { reopenWith, stdout, withPackages } from "./support.js";

const TALLY = {
  "tally.py": "_seen = []\ndef add(x):\n    _seen.append(x)\n    return len(_seen)\ndef double(x):\n    return 2 * x\n",
};
const counting = { imports: "import tally", one: "tally.add(1)", other: "n = 5", two: "print(tally.add(2))" };

describe("a package's state", () => {
  test("is put back by a new kernel and a replay, and the report says so", async (context) => {
    const session = await open({ ...withPackages(context, TALLY), checkpoints: false }, counting);
    await session.run();
    await session.editStep("two", "print(tally.add(3), n)");
    const { executed, replayed, warnings, reasons } = await session.run();
    expect(stdout(session, "two")).toBe("2 5\n");
    expect({ executed, replayed }).toEqual({ executed: ["one", "two"], replayed: ["one"] });
    expect(warnings.join()).toContain("the state of the package tally cannot be put back");
    expect(reasons.one?.message).toMatch(/package `tally`.*changes `tally._seen`.*--stateless tally/);
  });

  test("makes a plan say beforehand which steps are replayed", async (context) => {
    const options = withPackages(context, TALLY);
    const first = await open(options, { ...counting, ticks: "ticks = (i for i in [1])", last: "print(n)" });
    await run(first);
    const session = await reopenWith(first, options, "two", "print(tally.add(3))");
    await session.editStep("last", "print(next(ticks))");
    const plan = await session.plan();
    expect(plan.willRun).toEqual(["one", "two", "ticks", "last"]);
    expect(plan.reasons.ticks).toMatchObject({ kind: "replay", message: expect.stringContaining("`generator`") });
    expect(await run(session)).toEqual(plan.willRun);
  });

  test("is not observed once it is in statelessPackages", async (context) => {
    const session = await open({ ...withPackages(context, TALLY), statelessPackages: ["tally"] }, counting);
    await session.run();
    await session.editStep("one", "tally.add(7)");
    expect(await run(session)).toEqual(["one"]);
  });

  test("forces no replay of a step that left it as it was", async (context) => {
    const options = withPackages(context, TALLY);
    const first = await open(options, { work: "import tally\nn = tally.double(4)", show: "print(tally.double(n))" });
    await run(first);
    const session = await reopenWith(first, options, "show", "print(tally.add(n))");
    expect(await run(session)).toEqual(["show"]);
  });

  test("is followed through a local module, and through another package", async (context) => {
    const lazy = "def count():\n    import tally\n    return len(tally._seen)\n";
    const options = withPackages(context, { ...TALLY, "wrapper.py": lazy });
    writeFiles(options.workspace, { "uses.py": "import tally\nCOUNT = tally.add(0)\n" });
    const first = await open(options, {
      one: "import tally\ntally.add(1)",
      load: "import uses, wrapper",
      show: "print(uses.COUNT)",
      through: "print(wrapper.count())",
    });
    await run(first);
    await first.editStep("one", "import tally\ntally.add(1), tally.add(1)");
    await run(first);
    expect([stdout(first, "show"), stdout(first, "through")]).toEqual(["3\n", "3\n"]);
    const session = await reopenWith(first, options, "through", "print(wrapper.count(), 0)");
    await run(session);
    expect(stdout(session, "through")).toBe("3 0\n");
  });

  test.for([
    [
      "a closure",
      "def _make():\n    n = 0\n    def bump(by):\n        nonlocal n\n        n += by\n        return n\n    return bump\nbump = _make()",
    ],
    ["a default value", "def bump(by, seen=[]):\n    seen.append(by)\n    return sum(seen)"],
    [
      "a slot",
      "class _C:\n    __slots__ = ('n',)\n_c = _C()\n_c.n = 0\ndef bump(by):\n    _c.n += by\n    return _c.n",
    ],
    [
      "a counter",
      "import itertools\n_c = itertools.count(1)\ndef bump(by):\n    return [next(_c) for _ in range(by)][-1]",
    ],
    ["a generator", "_g = (i for i in range(1, 99))\ndef bump(by):\n    return [next(_g) for _ in range(by)][-1]"],
    [
      "a memoized object",
      "import functools\n@functools.cache\ndef _box():\n    return []\ndef bump(by):\n    _box().append(by)\n    return sum(_box())",
    ],
    [
      "a table named like a cache",
      "_cache = {}\ndef bump(by):\n    _cache[len(_cache)] = by\n    return sum(_cache.values())",
    ],
    [
      "a context variable",
      "import contextvars\n_v = contextvars.ContextVar('v', default=0)\ndef bump(by):\n    _v.set(_v.get() + by)\n    return _v.get()",
    ],
  ] as const)("is seen in %s", async ([, source], context) => {
    const options = withPackages(context, { "lib.py": source });
    const first = await open(options, { one: "import lib\nlib.bump(1)", two: "print(lib.bump(10))" });
    await run(first);
    await first.editStep("one", "import lib\nlib.bump(2)");
    await run(first);
    expect(stdout(first, "two")).toBe("12\n");
    const session = await reopenWith(first, options, "two", "print(lib.bump(20))");
    await run(session);
    expect(stdout(session, "two")).toBe("22\n");
  });

  test("is seen in the variables of native code, also after an expensive step", async (context) => {
    const options = withPackages(context, {});
    const source = `#include <Python.h>
static long total;
static PyObject *add(PyObject *self, PyObject *by) { return PyLong_FromLong(total += PyLong_AsLong(by)); }
static PyMethodDef methods[] = {{"add", add, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", NULL, -1, methods};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }`;
    const include = spawnSync(python, ["-c", "import sysconfig; print(sysconfig.get_path('include'), end='')"]).stdout;
    const flags = ["-shared", "-fPIC", `-I${include}`, "-xc", "-", "-o", path.join(options.site, "native.so")];
    need(context, spawnSync("cc", flags, { input: source }).status === 0, "a C compiler and Python's headers");
    const first = await open(options, {
      load: "import native\nfrom time import sleep",
      changes: "sleep(0.6)\nnative.add(1)",
      leaves: "sleep(0.6)\nn = native.add(0)",
      show: "print(native.add(10))",
    });
    await run(first);
    const session = await reopenWith(first, options, "show", "print(native.add(20), n)");
    expect(await run(session)).toEqual(["changes", "show"]);
    expect(stdout(session, "show")).toBe("21 1\n");
  });
});

describe("what a package holds of the session's", () => {
  const HOOKS = {
    "hooks.py":
      "_all = []\ndef add(one):\n    _all.append(one)\ndef call():\n    return [one() for one in _all]\ndef show():\n    return _all\n",
  };

  test("a function reads its globals in the step that calls it", async (context) => {
    const options = withPackages(context, HOOKS);
    const steps = { add: "import hooks\nhooks.add(lambda: rate)", rate: "rate = 1", call: "print(hooks.call())" };
    const first = await open(options, steps);
    await run(first);
    await first.editStep("rate", "rate = 2");
    expect(await run(first)).toEqual(["rate", "call"]);
    const session = await reopenWith(first, options, "call", "print(*hooks.call())");
    await run(session);
    expect(stdout(session, "call")).toBe("2\n");
  });

  test("a list stays the one that the package has", async (context) => {
    const options = withPackages(context, HOOKS);
    const steps = {
      add: "import hooks\nitems = []\nhooks.add(items)",
      fill: "items.append(1)",
      show: "print(hooks.show())",
    };
    const first = await open(options, steps);
    await run(first);
    await first.editStep("fill", "items.append(2)");
    await run(first);
    expect(stdout(first, "show")).toBe("[[2]]\n");
    const session = await reopenWith(first, options, "show", "print(*hooks.show())");
    await run(session);
    expect(stdout(session, "show")).toBe("[2]\n");
  });
});

describe("a name that a package looks up in its caller's frame", () => {
  const LOOK = {
    "look.py":
      "import sys\ndef up(name):\n    try:\n        return sys._getframe(1).f_globals[name]\n    except KeyError:\n        return None\n",
  };

  test.for([{}, { statelessPackages: ["look"] }])("is read, however it was spelt (%o)", async (more, context) => {
    const options = { ...withPackages(context, LOOK), ...more };
    const first = await open(options, {
      values: "v_1, v_2, v_3, v_4, v_5 = range(5)",
      unrelated: "other = 1",
      show: "import look\nprint([look.up('v_%d' % (i + 1)) for i in range(2)])",
    });
    await run(first);
    await first.editStep("unrelated", "other = 2");
    expect(await run(first)).toEqual(["unrelated"]);
    await first.editStep("values", "v_1, v_2, v_3, v_4, v_5 = range(1, 6)");
    await run(first);
    expect(stdout(first, "show")).toBe("[1, 2]\n");
    const all = "import look\nprint([look.up('v_%d' % (i + 1)) for i in range(5)])";
    const session = await reopenWith(first, options, "show", all);
    await run(session);
    expect(stdout(session, "show")).toBe("[1, 2, 3, 4, 5]\n");
  });
});

describe("what a package reads as it is imported", () => {
  const CONFIGURED = {
    "conf.py":
      "import os\nMODE = os.environ.get('CONF_MODE')\nTEXT = open('conf.ini').read() if os.path.exists('conf.ini') else None\n",
  };

  test("a file in the workspace, also when it appears", async (context) => {
    const session = await open(withPackages(context, CONFIGURED), { load: "import conf", show: "print(conf.TEXT)" });
    for (const text of [undefined, "one", "two"]) {
      if (text) write(session, "conf.ini", text);
      await run(session);
      expect(stdout(session, "show")).toBe(`${text ?? "None"}\n`);
    }
  });

  test("an inherited variable", async (context) => {
    const options = withPackages(context, CONFIGURED);
    const first = await open(
      { ...options, env: { CONF_MODE: "a" } },
      { load: "import conf", show: "print(conf.MODE)" },
    );
    await run(first);
    await first.close();
    const session = await open({ ...options, env: { CONF_MODE: "b" } });
    await run(session);
    expect(stdout(session, "show")).toBe("b\n");
  });

  test("a variable that a step sets before the import, and not one that it sets after", async (context) => {
    const options = withPackages(context, CONFIGURED);
    const setTo = (mode: string) => `import os\nos.environ["CONF_MODE"] = "${mode}"`;
    const first = await open(options, { load: "import conf", after: setTo("late"), show: "print(conf.MODE)" });
    await run(first);
    let session = await reopenWith(first, options, "show", "print(conf.MODE, 0)");
    await run(session);
    expect(stdout(session, "show")).toBe("None 0\n");
    await session.addStep("before", setTo("early"), { before: "load" });
    await run(session);
    expect(stdout(session, "show")).toBe("early 0\n");
    session = await reopenWith(session, options, "show", "print(conf.MODE, 1)");
    await run(session);
    expect(stdout(session, "show")).toBe("early 1\n");
  });
});

test("a library's lambda keeps its identity in a saved value", async (context) => {
  const options = withPackages(context, { "orders.py": "by_name = lambda row: row[0]\n" });
  const first = await open(options, { make: "import orders\nkeys = [orders.by_name]", show: "pass" });
  await run(first);
  const session = await reopenWith(first, options, "show", "print(keys == [orders.by_name])");
  expect([await run(session), stdout(session, "show")]).toEqual([["show"], "True\n"]);
});
