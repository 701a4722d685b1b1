import { conformance } from "./cases.js";

conformance("javascript", "quick");
