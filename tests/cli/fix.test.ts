import { expect, test } from "vitest";
import { onCPython } from "./support.js";

test("what the rules cannot mend is diagnosed, exits 1 and is not written", async (context) => {
  const source = "root = math.sqrt(4)\nitems = []\nprint(root / len(items))\n";
  const project = onCPython(context, { "a.py": source });
  const { status, stdout } = await project.call("fix", "a.py", "--write");
  expect(stdout).toMatch(/not enough.*\+import math.*ZeroDivisionError.*`items` is empty.*a\.py:2/s);
  expect([status, project.read("a.py")]).toEqual([1, source]);
});

test("--write changes a module too, and a change that no check tested is not called mended", async (context) => {
  const source = "def root(x):\n    return math.sqrt(x)\n";
  const project = onCPython(context, { "a.py": "import helpers\nprint(helpers.root(4))\n", "helpers.py": source });
  const { status, stdout, stderr } = await project.call("fix", "a.py", "--write");
  expect([status, project.read("helpers.py")]).toEqual([0, `import math\n${source}`]);
  expect(stdout).toMatch(/^--- a\/helpers.py/);
  expect(stderr).toMatch(/no check tested the change to helpers.py.*\nchanged .*wrote helpers.py/s);
  expect(stderr).not.toContain("mended");
});
