import { describe } from "vitest";
import { containment } from "./containment.js";

describe.for(["bubblewrap", "permissions"] as const)("pyodide under %s", (level) => containment("pyodide", level));
