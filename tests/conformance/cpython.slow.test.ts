import { conformance } from "./cases.js";

conformance("cpython", "slow");
