import { conformance } from "./cases.js";

conformance("pyodide", "quick");
