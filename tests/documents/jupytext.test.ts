import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { parseParameter, withParameters } from "../../src/documents/parameters.js";
import { readDocument, writeDocument } from "../../src/index.js";
import { tempFolder } from "../support/environment.js";
import { notebook, read, sourcesOf } from "./support.js";

const HEADER = "# ---\n# jupyter:\n#   jupytext:\n#     formats: ipynb,py:percent\n# ---\n\n";
const CELLS = [
  "# %% [markdown]\n# !important, and %d of it\n",
  '# %%\n# %%time\n# # %matplotlib qt\nif 1:\n    # !ls \\\n    # -l\n# out = !pwd\ntext = """\n# %d\n"""\n',
  '# %% magic_args="-e" language="bash"\n# echo hi\n',
  "# %%\nlast = 1\n",
].join("\n");

test.for(["\n", "\r\n"])(
  "jupytext's commented magics are magics, and are written back as comments (%j)",
  async (end) => {
    const file = path.join(tempFolder(), "a.py");
    const text = (HEADER + CELLS).replaceAll("\n", end);
    writeFileSync(file, text);
    const document = await readDocument(file, { ipython: true });
    expect(sourcesOf(document)).toEqual([
      '%%time\n# # %matplotlib qt\nif 1:\n    !ls \\\n    -l\nout = !pwd\ntext = """\n# %d\n"""',
      "%%bash -e\necho hi",
      "last = 1",
    ]);
    expect(document.steps[2]?.lines).toEqual([text.split("\n").length - 1]);
    const edit = (source: string) => source.replace("!pwd", "!date").replace("echo hi", "echo ho");
    await writeDocument(
      document,
      document.steps.map((step) => ({ ...step, source: edit(step.source) })),
    );
    expect(readFileSync(file, "utf8")).toBe(edit(text));
  },
);

test("without jupytext's header they stay comments", async () => {
  expect(sourcesOf(await read("a.py", "# %%\n# !ls\nx = 1\n"))).toEqual(["# !ls\nx = 1"]);
});

test("parameters replace the cell that papermill injected", async () => {
  const tagged = (tag: string, source: string) => ({ source, metadata: { tags: [tag] } });
  const cells = [tagged("parameters", "a = 1\nb = 2"), tagged("injected-parameters", "a = 5\nb = 6"), "print(a, b)"];
  const program = await withParameters(await read("a.ipynb", notebook(cells)), [parseParameter("a=9")]);
  expect(program.steps.map(({ source }) => source)).toEqual(["a = 1\nb = 2", "# Parameters\na = 9\n", "print(a, b)"]);
});
