import { test } from "vitest";
import { hasPython, need } from "../support/environment.js";
import { differential, NO_LIMIT } from "./driver.js";
import { python } from "./python.js";

test("generated histories on CPython equal a fresh run", NO_LIMIT, async (context) => {
  need(context, hasPython(), "CPython");
  await differential("cpython", python, { histories: 40, seed: 1 });
});

test("generated histories on Pyodide equal a fresh run", NO_LIMIT, async (context) => {
  need(context, hasPython(), "CPython, as the oracle");
  // The order of a set differs between 32 and 64 bits, and so from the oracle's.
  const unordered = (source: string) =>
    source.replace("s and s.pop()", "len(s)").replace(/\b(print\(.*?)\bs,/, "$1sorted(s),");
  await differential(
    "pyodide",
    { ...python, step: python.step.map(unordered), report: unordered(python.report) },
    { histories: 8, seed: 1 },
  );
});
