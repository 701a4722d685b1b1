import { existsSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { cells, onCPython } from "../cli/support.js";
import { needs } from "../runtime/support.js";
import { folders, open, run } from "../session/support.js";
import { python, tempFolder } from "../support/environment.js";

describe.for(["cpython", "pyodide"] as const)("the private /tmp of %s", (runtime) => {
  test("has what the steps above wrote, also in a new kernel", async (context) => {
    needs(context, runtime, "bubblewrap");
    const options = { ...folders(), runtime, ...(runtime === "cpython" && { python }) };
    const write = (text: string) => `open("/tmp/notes", "w").write("${text}")`;
    const first = await open(options, {
      write: write("a"),
      other: `import os\nos.mkdir("/tmp/out")\nopen("/tmp/out/x", "w").close()`,
      append: `open("/tmp/notes", "a").write("b")`,
      show: `open("/tmp/notes").read()`,
    });
    await run(first);
    await first.close();

    const session = await open(options);
    expect(await run(session)).toEqual([]);
    await session.editStep("show", `open("/tmp/notes").read() + "!"`);
    expect((await run(session)).toSorted()).toEqual(["append", "show", "write"]);
    expect(session.getStep("show").value).toBe("ab!");
    for (const text of ["c", "a"]) {
      await session.editStep("write", write(text));
      expect(await run(session)).not.toContain("other");
      expect(session.getStep("show").value).toBe(`${text}b!`);
    }
  });
});

describe("a file that a script writes outside its workspace", () => {
  test.for([
    ["a.py", (file: string) => cells({ write: `open("${file}", "w").write("x")`, other: "print(1)" })],
    ["a.js", (file: string) => `// %% write\nrequire("node:fs").writeFileSync("${file}", "x");\n// %% other\n1;\n`],
  ] as const)("is written again by %s if it is gone", async ([name, source], context) => {
    const file = path.join(tempFolder(), "out.txt");
    const project = onCPython(context, { [name]: source(file) });
    if (name === "a.js") project.flags = ["--no-sandbox"];
    await project.call("run", name);
    expect((await project.json("run", name)).executed).toEqual([]);
    rmSync(file);
    expect((await project.json("run", name)).executed).toEqual(["write"]);
    expect(readFileSync(file, "utf8")).toBe("x");
  });

  test("is there for its reader in each run, though a later step removes it", async (context) => {
    const file = path.join(tempFolder(), "out.txt");
    const steps = {
      write: `size = open("${file}", "w").write("x")`,
      show: `print(open("${file}").read())`,
      clean: `import os\nos.remove("${file}")`,
    };
    const project = onCPython(context, { "a.py": cells(steps) });
    for (const _ of [1, 2]) {
      expect(await project.call("run", "a.py")).toMatchObject({ status: 0, stdout: "x\n" });
      expect(existsSync(file)).toBe(false);
    }
  });
});
