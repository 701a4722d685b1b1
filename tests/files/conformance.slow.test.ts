// The conformance cases that use files, without the tracer.
import { beforeEach, describe, vi } from "vitest";
import { conformance } from "../conformance/cases.js";

const USES_FILES =
  /\bopen\(|sqlite|subprocess|shutil|pathlib|tempfile|listdir|\bglob\b|\bfs\b|child_process|shelve|mmap/;

/** These need what a child process or native code wrote to be undone, which takes the tracer. */
const NEED_TRACER = new Set(["child-process-reads-and-writes"]);

beforeEach(() => void vi.stubEnv("STEPGRAPH_TRACE_FILES", "0"));

describe.for(["cpython", "javascript"] as const)("%s", (runtime) => {
  conformance(runtime, (one) => USES_FILES.test(JSON.stringify(one)) && !NEED_TRACER.has(one.name));
});
