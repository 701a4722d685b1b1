import { existsSync, readdirSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";
import { textOf } from "./support.js";

const MANUAL = readdirSync(packagePath("docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);
const PAGES = [
  ...MANUAL,
  ...["", "clients/python/", "tests/conformance/", "tests/formats/"].map((at) => `${at}README.md`),
];

const proseOf = (page: string) => textOf(page).replace(/^ *```.*?^ *```$/gms, "");
const found = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), ([, match]) => match as string);
const linksOf = (page: string) => found(proseOf(page), /\]\((?!https?:)([^)]+)\)/g);

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  found(proseOf(page), /^#+ (.*)/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link leads to a file, and to a heading that is in it", () => {
  const broken = PAGES.flatMap((page) =>
    linksOf(page)
      .filter((link) => {
        const [file, anchor] = link.split("#");
        const target = file ? path.join(path.dirname(page), file) : page;
        return !existsSync(packagePath(target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
      })
      .map((link) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("every source file that the manual names exists", () => {
  const roots = ["", "src/session", "runtime/python/stepgraph_kernel"];
  const named =
    /`((?:\.ci|analyzers|benchmarks|clients|examples|runtime|scripts|src|tasks|tests|adapters|execute|files|kernel|observe|plan|process|state|step|values)\/[\w./-]*)`/g;
  const absent = MANUAL.flatMap((page) =>
    found(proseOf(page), named)
      // The reader of contributing.md writes the files for tabulate.
      .filter((file) => !file.includes("tabulate") && !roots.some((root) => existsSync(packagePath(root, file))))
      .map((file) => `${page}: ${file}`),
  );
  expect(absent).toEqual([]);
});

test("the README links to every page of the manual", () => {
  const linked = linksOf("README.md").map((link) => link.split("#")[0]);
  expect(MANUAL.filter((page) => !linked.includes(page))).toEqual([]);
});
