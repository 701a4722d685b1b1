import { execFileSync } from "node:child_process";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { fullPython, hasPackages, need } from "../support/environment.js";
import { type Case, casesIn, play } from "./cases.js";

for (const [file, cases] of casesIn("libraries")) {
  describe(file, () => {
    for (const one of cases) {
      test(one.name, async (context) => {
        const packages = one.needs ?? [];
        need(context, hasPackages(fullPython, ...packages), `CPython with ${packages.join(", ")}`);
        await play(one, "cpython", fullPython);
      });
    }
  });
}

// Other people's code, made into cases here and never stored. STEPGRAPH_EXAMPLES and STEPGRAPH_SEED pick others.
const DOCUMENTED = ["numpy", "pandas", "polars", "pyarrow", "scipy", "sklearn", "sympy", "networkx", "xarray"];
const { STEPGRAPH_EXAMPLES = "1", STEPGRAPH_SEED = "1" } = process.env;

test.for(DOCUMENTED)("examples in the docstrings of %s equal a fresh run", { timeout: 0 }, async (name, context) => {
  need(context, hasPackages(fullPython, name), `CPython with ${name}`);
  const script = path.join(import.meta.dirname, "docstrings.py");
  const cases: Case[] = JSON.parse(
    execFileSync(fullPython, [script, name, STEPGRAPH_EXAMPLES, STEPGRAPH_SEED], {
      encoding: "utf8",
      stdio: ["ignore", "pipe", "ignore"],
    }),
  );
  expect(cases).not.toEqual([]);
  for (const one of cases) await play(one, "cpython", fullPython);
});
