import { expect, test } from "vitest";
import { onCPython } from "./support.js";

test("what the rules cannot mend is diagnosed, exits 1 and is not written", async (context) => {
  const source = "root = math.sqrt(4)\nitems = []\nprint(root / len(items))\n";
  const project = onCPython(context, { "a.py": source });
  const { status, stdout } = await project.call("fix", "a.py", "--write");
  expect(stdout).toMatch(/not enough.*\+import math.*ZeroDivisionError.*`items` is empty.*a\.py:2/s);
  expect([status, project.read("a.py")]).toEqual([1, source]);
});

test("--write changes a module too, and a change that no check tested is not called mended", async () => {
  const { cwd, stepgraph } = project("a.py", "import helpers\nprint(helpers.root(4))\n");
  const [file, source] = [path.join(cwd, "helpers.py"), "def root(x):\n    return math.sqrt(x)\n"];
  writeFileSync(file, source);
  const { status, stdout, stderr } = await stepgraph(["fix", "a.py", "--write"]);
  expect([status, readFileSync(file, "utf8")]).toEqual([0, `import math\n${source}`]);
  expect(stdout).toMatch(/^--- a\/helpers.py/);
  expect(stderr).toMatch(/no check tested the change to helpers.py.*\nchanged .*wrote helpers.py/s);
  expect(stderr).not.toContain("mended");
});
