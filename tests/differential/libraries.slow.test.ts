import { test } from "vitest";
import { fullPython, hasPackages, need } from "../support/environment.js";
import { differential, NO_LIMIT } from "./driver.js";
import { pandas, polars, torch } from "./libraries.js";

test.for([
  ["pandas", 3],
  ["polars", 4],
  ["torch", 2],
] as const)("generated histories with %s equal a fresh run", NO_LIMIT, async ([name, histories], context) => {
  need(context, hasPackages(fullPython, name, "numpy"), `CPython with ${name}`);
  await differential("cpython", { pandas, polars, torch }[name], { histories, seed: 1 });
});
