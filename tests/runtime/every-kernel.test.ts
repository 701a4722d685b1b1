import { describe } from "vitest";
import { everyKernel } from "./every-kernel.js";

describe.each(["cpython", "javascript"] as const)("%s", everyKernel);
