import { conformance } from "./cases.js";

conformance("cpython", "quick");
