import { test } from "vitest";
import { differential } from "./driver.js";
import { javascript } from "./javascript.js";

test("a few generated histories in JavaScript equal a fresh run", () =>
  differential("javascript", javascript, { histories: 3, seed: 2 }));
