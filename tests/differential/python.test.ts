import { test } from "vitest";
import { hasPython, need } from "../support/environment.js";
import { differential } from "./driver.js";
import { python } from "./python.js";

test("a few generated histories on CPython equal a fresh run", async (context) => {
  need(context, hasPython(), "CPython");
  await differential("cpython", python, { histories: 4, seed: 2 });
});
