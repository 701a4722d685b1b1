import { undoTests } from "./undo.js";

undoTests(true);
