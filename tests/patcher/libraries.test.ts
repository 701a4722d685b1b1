import { expect, test } from "vitest";
import { Patcher } from "../../src/index.js";
import { ScriptedModel } from "../../src/models/index.js";
import { hasPython, need } from "../support/environment.js";
import { ran } from "./support.js";

type Sources = Record<string, string>;

/** Small stand-ins keep these quick. libraries.slow.test.ts has real packages. */
const old = `class Table:
    def items(self): return []
    def drop(self, name, *, axis=0): return axis
    def encode(self, sparse_output=True): pass
    def __init__(self, style="plain"): self.style = style
    def draw(self):
        if self.style != "v2-" + "dark": raise ValueError(f"'style' must be one of 'plain', 'v2-dark'. Got {self.style}.")`;

test.each<[string, Sources, Sources]>([
  [
    "a name that moved, in every step",
    { a: "from collections import OrderedDict, Mapping as M\nM", b: "if 1:\n    from collections import Sized\nSized" },
    {
      a: "from collections import OrderedDict\nfrom collections.abc import Mapping as M\nM",
      b: "if 1:\n    from collections.abc import Sized\nSized",
    },
  ],
  [
    "an attribute that moved",
    { a: "import collections\nassert isinstance([], collections.Sized)" },
    { a: "import collections\nimport collections.abc\nassert isinstance([], collections.abc.Sized)" },
  ],
  ["another spelling", { a: "import math", b: "x = math.NaN", c: "math.NaN" }, { b: "x = math.nan", c: "math.nan" }],
  ["Python 2's iteritems", { a: "d = {}", b: "list(d.iteritems())" }, { b: "list(d.items())" }],
  ["an imported name's spelling", { a: "from math import NaN\nNaN" }, { a: "from math import nan as NaN\nNaN" }],
  [
    "a name in a submodule",
    { a: "import os\nos.exists('a')" },
    { a: "import os\nimport os.path\nos.path.exists('a')" },
  ],
  [
    "a keyword's spelling",
    { a: "import json\njson.JSONEncoder(sortkeys=1)" },
    { a: "import json\njson.JSONEncoder(sort_keys=1)" },
  ],
  [
    "a method, and not a module's function of that name",
    { a: "import os\nlist({}.iteritems()) and os.iteritems" },
    { a: "import os\nlist({}.items()) and os.iteritems" },
  ],
  ["a keyword", { a: `import os\n${old}\nt = Table()`, b: "t.encode(sparse=0)" }, { b: "t.encode(sparse_output=0)" }],
  [
    "an argument that needs a keyword",
    { a: `import os\n${old}`, b: "Table().drop('a', 1)" },
    { b: "Table().drop('a', axis=1)" },
  ],
  [
    "a value that the error lists",
    { a: old, b: "t = Table(style='dark')", c: "t.draw()" },
    { b: "t = Table(style='v2-dark')" },
  ],
])("one patch, with no model, mends %s", async (_what, sources, changed) => {
  const session = await ran(sources);
  expect((await new Patcher().repair(session)).attempts).toMatchObject([{ by: "rule", outcome: "passed" }]);
  expect(Object.fromEntries(session.steps().map(({ id, source }) => [id, source]))).toEqual({ ...sources, ...changed });
});

test.each<[string, Sources]>([
  ["a package that is not installed", { a: "from absent.part import thing" }],
  ["a name that is gone and in use", { a: "from json import gone\ngone()" }],
  ["a function whose name has other words", { a: "import math\nmath.is_nan(1)" }],
  ["a name that a submodule merely imports", { a: "import email\nemail.BytesIO()" }],
  ["a keyword that takes another type", { a: `import os\n${old}`, b: "t = Table(old_style=True)" }],
  ["an argument of another type", { a: `import os\n${old}`, b: "Table().drop('a', True)" }],
  ["a name that is merely similar", { a: "import math\nmath.asnan(1)" }],
])("no rule guesses at %s", async (_what, sources) => {
  expect(await new Patcher().repair(await ran(sources))).toMatchObject({ status: "needs-model", attempts: [] });
});

test("the model is told the versions, the real signature and the other steps with the same error", async (context) => {
  need(context, hasPython("numpy"), "numpy");
  const session = await ran({
    a: "import numpy as np",
    b: "np.histogram([1], normed=1)",
    c: "np.histogram([2], normed=1)",
  });
  const model = new ScriptedModel(["No idea."]);
  await new Patcher({ model }).repair(session, { maxAttempts: 1 });
  expect(model.requests[0]!.messages[0]!.content).toMatch(
    /Step c:.*same error: c\nInstalled: Python 3\S+, numpy \d.*signature: histogram\(a, bins=10.*density/s,
  );
});
