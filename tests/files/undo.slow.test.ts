// Without the tracer.
import { undoTests } from "./undo.js";

undoTests(false);
