import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { reviseDocument } from "../../src/documents/write.js";
import { type Document, formatDocument, readDocument, writeDocument } from "../../src/index.js";
import { idsOf, notebook, read, sourcesOf } from "./support.js";

const replacing = (document: Document, from: string, to: string) =>
  document.steps.map((step) => ({ ...step, source: step.source.replace(from, to) }));
const textOf = (document: Document) => Buffer.from(document.content).toString();

const ODD_NOTEBOOK = notebook([{ cell_type: "markdown", source: "é" }, "a = 1\nb = 2", "", "c = 3", "d = 4"], {
  nbformat_minor: 5,
})
  .replace("é", "\\u00e9")
  .replace('"metadata": {}', '"metadata": {"z": 1.0, "1": 12345678901234567890}');

const FILES: [string, string][] = [
  ["plain.py", "\ufeff#!/bin/python\r\n# about a\r\na = 1  # one\r\n\r\n\r\nb = 2; c = 3;\r\nif a:\r\n    d = 4"],
  ["cells.py", "# header\nz = 0\n\n#%% first\n\na = 1\nb = 2\n\n\n# %% [markdown]\n# text\n\n# %%\nc = 3"],
  ["cells.js", "// %%\nlet a = 1;\nlet b = 2;\n// %% two\nlet c = 3;\n"],
  ["plain.js", "let a = 1; let b = 2; // two\nlet c = 3;\n"],
  ["odd.ipynb", ODD_NOTEBOOK],
  ["crlf.ipynb", ODD_NOTEBOOK.replaceAll("\n", "\r\n")],
  ["compact.ipynb", JSON.stringify(JSON.parse(notebook(["a = 1", "b = 2"])))],
];

test.each(FILES)("an edit of %s changes only its own bytes", async (name, text) => {
  const document = await read(name, text);
  expect(textOf(await reviseDocument(document, document.steps))).toBe(text);
  await writeDocument(document, replacing(document, "b = 2", "b = 22"));
  expect(readFileSync(document.path, "utf8")).toBe(text.replace("b = 2", "b = 22"));
});

test.each([...FILES, ["empty.py", ""], ["empty.ipynb", notebook([])]])(
  "%s reads back as any steps that are written to it",
  async (name, text) => {
    const document = await read(name, text);
    const block = (n: number) => (name.endsWith("js") ? `if (n${n}) {\n  m();\n}` : `if n${n}:\n    m()`);
    const candidates = [...document.steps, ...[1, 2].map((n) => ({ id: `new${n}`, source: block(n) }))];
    const lists = fc.oneof(fc.shuffledSubarray(candidates), fc.subarray(candidates));
    const property = fc.asyncProperty(lists, fc.nat(5), async (chosen, edited) => {
      const steps = chosen.map((step, at) => (at === edited ? { ...step, source: block(9) } : step));
      const revised = await reviseDocument(document, steps);
      expect(sourcesOf(revised)).toEqual(steps.map((step) => step.source));
      expect(idsOf(revised)).toEqual(steps.map((step) => step.id));
      for (const kept of ["# text", "# about a", "# header", "\\u00e9", '"z": 1.0']) {
        if (text.includes(kept)) expect(textOf(revised)).toContain(kept);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  },
);

test("a step that is new among hoisted ones is written where it runs as early", async () => {
  const document = await read("a.js", "main();\nfunction main() {}\nfunction other() {}\n");
  const steps = document.steps.toSpliced(1, 0, { id: "n", source: "const n = 1;", tags: [], lines: [] });
  expect(textOf(await reviseDocument(document, steps))).toMatch(/^const n = 1;\nmain\(\);/);
});

test("the file keeps its encoding, and a character that it lacks is refused", async () => {
  const document = await read("a.py", Buffer.from("# coding: latin-1\na = 'é'\n", "latin1"));
  await expect(writeDocument(document, replacing(document, "é", "€"))).rejects.toThrow("latin-1");
  await writeDocument(document, replacing(document, "é", "ü"));
  expect(readFileSync(document.path, "latin1")).toBe("# coding: latin-1\na = 'ü'\n");
});

test("magics come back as they were written", async () => {
  const cell = "%%time\n%matplotlib inline\n!echo {a}\n%time b = f(1)  # slow\n%timeit -n 2 g(2)\nc = 3\nh(4)";
  const document = await read("a.py", `# %%\n${cell}\n`);
  for (const [from, to] of [
    ["f(1)", "f(5)"],
    ["g(2)", "k(2)"],
    ["c = 3", "c = 3\nd = 0"],
    ["h(4)", "h(c)"],
  ] as const) {
    expect(textOf(await reviseDocument(document, replacing(document, from, to)))).toBe(
      `# %%\n${cell.replace(from, to)}\n`,
    );
  }
  await expect(reviseDocument(document, replacing(document, "shell", "capture"))).rejects.toThrow("by hand");
});

test.each([
  ["a.ipynb", notebook(["f(1)", "_"])],
  ["a.py", '"doc"\n"f(1)"\nprint(__doc__)\n'],
])("what a step of %s gains for the sake of another is not written back", async (name, text) => {
  const document = await read(name, text);
  expect(sourcesOf(document).join()).toMatch(/__magic__|None;/);
  expect(textOf(await reviseDocument(document, replacing(document, "f(1)", "f(2)")))).toBe(
    text.replace("f(1)", "f(2)"),
  );
});

test("a file that changed since it was read is left alone", async () => {
  const document = await read("a.py", "a = 1\n");
  writeFileSync(document.path, "a = 2\n");
  await expect(writeDocument(document, [])).rejects.toMatchObject({ code: "FILE_CHANGED" });
  expect(readFileSync(document.path, "utf8")).toBe("a = 2\n");
});

test("a link stays a link, and the file keeps its permissions", async () => {
  const { path } = await read("a.py", "a = 1\n");
  chmodSync(path, 0o750);
  symlinkSync(path, `${path}.link.py`);
  const document = await readDocument(`${path}.link.py`);
  await writeDocument(document, replacing(document, "1", "2"));
  expect(lstatSync(document.path).isSymbolicLink()).toBe(true);
  expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual(["a = 2\n", 0o750]);
});

test.each([
  ["script", "a.py"],
  ["notebook", "a.ipynb"],
] as const)("steps come back from a new %s", async (format, name) => {
  const steps = [
    { id: "load", source: "a = 1\nb = 2", once: true },
    { id: "x\nimport os", source: "print(a)", volatile: true },
  ];
  const document = await read(name, await formatDocument(steps, { format }));
  expect(document.steps).toMatchObject([steps[0], { source: "print(a)", volatile: true }]);
});
