import { describe, expect, test } from "vitest";
import { readDocument } from "../../src/index.js";
import { tempFolder } from "../support/environment.js";
import { idsOf, notebook, read, sourcesOf } from "./support.js";

describe("a script with markers", () => {
  const clean = '# %%\nname = "é"\n\n# %%\nif name:\n    print(name)\n';
  const header = "# ---\n# jupyter:\n#   jupytext:\n#     formats: ipynb,py:percent\n# ---\n\n";

  test.each<[string, string | Uint8Array]>([
    ["nothing odd", clean],
    ["a byte-order mark", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le").swap16()],
    ["a coding line", Buffer.from(`#!/usr/bin/python\n# -*- coding: latin-1 -*-\n${clean}`, "latin1")],
    ["no last line end", clean.trimEnd()],
    ["tight markers", clean.replaceAll("# %%", "#%%")],
    ["titles and tags", clean.replaceAll("# %%", '# %% A title tags=["x"] scrolled=true  ')],
    ["a jupytext header", header + clean],
    ["code before the first marker", header + clean.slice(5)],
    ["empty cells", `# %%\n\n# %%\n# a note\n${clean}# %%`],
    ["text cells", `# %% [markdown]\n# Don't\n# %% Intro [md]\n"""\n# %%\nx = (\n"""\n${clean}# %% [raw]\n# y\n`],
  ])("with %s gives the same steps", async (_, content) => {
    const document = await read("résumé 1.py", content);
    expect(sourcesOf(document)).toEqual(['name = "é"', "if name:\n    print(name)"]);
    expect(document).toMatchObject({ kind: "cells", warnings: [] });
  });

  test("a coding line of Windows-1252 is not read as Latin-1", async () => {
    expect(sourcesOf(await read("a.py", Buffer.from('# coding: cp1252\nx = "\x80"', "latin1")))).toEqual(['x = "€"']);
  });

  test("titles name the steps, tags give their flags, and lines are the file's", async () => {
    const text = '# %% load data tags=["once", "raises-exception"]\n\na\nb\n# %% {"tags": ["volatile"]}\nc = 1\n';
    expect((await read("a.py", text)).steps).toMatchObject([
      { id: "load data", once: true, mayRaise: true, lines: [3, 4] },
      { id: "c", volatile: true, lines: [6] },
    ]);
  });

  test.each([
    ["in a string", 's = """\n# %%\n"""'],
    ["in a bracket", "s = [\n# %%\n]"],
    ["in a block", "if a:\n    b\n    # %%\n    c"],
    ["before a clause", "if a:\n    b\n# %%\nelse:\n    c"],
    ["that is a commented magic", "a\n# %%time\nb"],
  ])("a marker %s does not split", async (_, code) => {
    expect(sourcesOf(await read("a.py", `# %%\n${code}\n`))).toEqual([code]);
  });

  test("an open bracket spoils only its own cell", async () => {
    expect(sourcesOf(await read("a.py", "# %%\nf(\n# %%\nb\n# %%\nc\n"))).toEqual(["f(", "b", "c"]);
  });

  test("code in a text cell is not dropped in silence", async () => {
    const { warnings } = await read("a.py", "# %% [markdown]\n# Title\nprint(1)\n");
    expect(warnings).toEqual([expect.stringContaining("line 1")]);
  });
});

describe("a notebook", () => {
  const cells = ["a = 1\nb = 2", "print(a)"];

  test.each([
    ["no cell ids", notebook(cells)],
    ["cell ids", notebook(cells.map((source, id) => ({ source, id: `c${id}` })))],
    ["one cell id twice", notebook(cells.map((source) => ({ source, id: "same" })))],
    ["sources as strings", notebook(cells).replace(/\[\s*"a = 1\\n",\s*"b = 2"\s*\]/, '"a = 1\\nb = 2"')],
    ["CRLF and a byte-order mark", `\ufeff${notebook(["a = 1\r\nb = 2", "print(a)"]).replaceAll("\n", "\r\n")}`],
    ["other cells", notebook([{ cell_type: "markdown", source: "x" }, "", " \n# c", ...cells, { cell_type: "raw" }])],
    ["a cell to skip", notebook([...cells, { source: "%sql", metadata: { tags: ["skip-execution"] } }])],
    ["no metadata", notebook(cells, { metadata: undefined })],
  ])("with %s gives the same steps", async (_, text) => {
    const document = await read("a.ipynb", text);
    expect(sourcesOf(document)).toEqual(cells);
    expect(new Set(idsOf(document)).size).toBe(2);
  });
});

test.each<[string, string | Uint8Array, RegExp]>([
  ["a.ipynb", '{\n"cells": [],\n}', /not valid JSON.*line 3/],
  ["a.ipynb", "", /empty/],
  ["a.ipynb", "{\n<<<<<<< HEAD\n", /merge conflict at line 2/],
  ["a.ipynb", "version https://git-lfs.github.com/spec/v1\n", /git lfs pull/],
  ["a.ipynb", "[]", /not a notebook/],
  ["a.ipynb", '{"nbformat": 3, "worksheets": []}', /nbformat 3.*nbconvert/],
  ["a.ipynb", notebook(["x <- 1"], { metadata: { kernelspec: { language: "R" } } }), /is R,/],
  ["a.ipynb", notebook([], { metadata: { language_info: { name: "julia" } } }), /is julia/],
  ["a.ipynb", notebook(["a", { source: [1] }]), /cell 2/],
  ["a.py", Buffer.from("a\nb = '\xe9'", "latin1"), /UTF-8 at line 2/],
  ["a.py", Buffer.from("a = 1", "utf16le"), /NUL/],
  ["a.py", "# coding: klingon\n", /klingon/],
  ["a.txt", "a = 1", /\.py, \.ipynb/],
])("%s that cannot be read is refused with its cause (%#)", async (name, content, message) => {
  await expect(read(name, content)).rejects.toMatchObject({
    code: "BAD_FILE",
    message: expect.stringMatching(message),
  });
});

test("a missing file and a folder are named as such", async () => {
  await expect(readDocument(`${tempFolder()}/a.py`)).rejects.toThrow("no such file");
  await expect(readDocument(tempFolder())).rejects.toThrow("is a folder");
});

describe("JavaScript", () => {
  test("imports and functions come first, as they are hoisted", async () => {
    const document = await read("a.mjs", '#!/bin/node\nawait main();;\nasync function main() {}\nimport fs from "fs"');
    expect(sourcesOf(document)).toEqual(['import fs from "fs"', "async function main() {}", "await main();"]);
    expect(document.steps.map((step) => step.lines)).toEqual([[4], [3], [2]]);
  });

  test("markers split only at the top level", async () => {
    const document = await read("a.js", "// %% one\r\nconst s = `\r\n// %%\r\n`;\r\n//%%\r\n/* c */\r\n// %%\r\ns");
    expect(document.steps).toMatchObject([{ id: "one", source: "const s = `\n// %%\n`;" }, { source: "s" }]);
  });

  test("a file that does not parse is one step, which the kernel will reject", async () => {
    expect(sourcesOf(await read("a.js", "a();\nb(;\n"))).toEqual(["a();\nb(;"]);
  });
});

describe("ids", () => {
  const script = (...cells: string[]) => cells.map((cell) => `# %%\n${cell}\n`).join("");
  const [a, b, c] = ["rows = load(path, strict)", "print(rows)", "def total(rows): pass"];

  test.each([
    ["nothing", [a, b, c, b], ["rows", "print-rows", "total", "print-rows-2"]],
    ["an insertion", ["rows = 0", a, b, c, b], ["rows-2", "rows", "print-rows", "total", "print-rows-2"]],
    ["an inserted twin", [b, a, b, c, b], ["print-rows-3", "rows", "print-rows", "total", "print-rows-2"]],
    ["a removed twin", [a, c, b], ["rows", "total", "print-rows-2"]],
    ["a move", [c, a, b, b], expect.arrayContaining(["total", "rows", "print-rows", "print-rows-2"])],
    ["a rewrite", ["x = 1", b, c, b], ["rows", "print-rows", "total", "print-rows-2"]],
    ["an edit beside an insertion", ["k = 1", "t = load(path, strict)", b], ["k", "rows", "print-rows"]],
  ])("last through %s", async (_, cells, ids) => {
    const before = await read("a.py", script(a, b, c, b));
    expect(idsOf(await read("a.py", script(...cells), before))).toEqual(ids);
  });

  test("follow the source when a tool numbers the cells anew", async () => {
    const numbered = (...cells: string[]) => notebook(cells.map((source, id) => ({ source, id: String(id) })));
    const before = await read("a.ipynb", numbered(a, b));
    expect(idsOf(await read("a.ipynb", numbered(c, a, b), before))).toEqual(["0-2", "0", "1"]);
  });

  test("follow the title of a cell that is rewritten and moved", async () => {
    const before = await read("a.py", "# %% one\na\n# %% two\nb\n");
    expect(idsOf(await read("a.py", "# %% two\nc\n# %% one\na\n", before))).toEqual(["two", "one"]);
  });
});
