import { describe } from "vitest";
import { everyKernel } from "./every-kernel.js";

describe.each(["pyodide"] as const)("%s", everyKernel);
