import { test } from "vitest";
import { differential, NO_LIMIT } from "./driver.js";
import { javascript } from "./javascript.js";

test("generated histories in JavaScript equal a fresh run", NO_LIMIT, () =>
  differential("javascript", javascript, { histories: 20, seed: 1 }),
);
