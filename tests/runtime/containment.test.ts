import { writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test, vi } from "vitest";
import { sandboxLevel } from "../../runtime/start.js";
import { tempFolder } from "../support/environment.js";
import { containment } from "./containment.js";
import { needs, withoutBubblewrap } from "./support.js";

describe("cpython under bubblewrap", () => containment("cpython", "bubblewrap"));

test("without bubblewrap, the level says what is left, and a required sandbox refuses", () => {
  withoutBubblewrap();
  expect(sandboxLevel({ runtime: "cpython", sandbox: "auto" })).toBe("none");
  expect(sandboxLevel({ runtime: "javascript", sandbox: "auto" })).toBe("permissions");
  expect(sandboxLevel({ runtime: "pyodide", sandbox: "off" })).toBe("none");
  expect(sandboxLevel({ runtime: "cpython", sandbox: "auto", launcher: ["env"] })).toBe("launcher");
  for (const runtime of ["cpython", "pyodide"] as const) {
    expect(() => sandboxLevel({ runtime, sandbox: "required" })).toThrow(
      expect.objectContaining({ code: "SANDBOX_UNAVAILABLE", message: expect.stringContaining("bubblewrap") }),
    );
  }
});

test("a bubblewrap that does not work counts as none, and the refusal quotes it", (context) => {
  needs(context, "pyodide", "bubblewrap");
  const bin = tempFolder();
  writeFileSync(path.join(bin, "bwrap"), "#!/bin/sh\necho 'no user namespaces' >&2; exit 1", { mode: 0o755 });
  vi.stubEnv("PATH", bin);
  expect(sandboxLevel({ runtime: "pyodide", sandbox: "auto" })).toBe("permissions");
  expect(() => sandboxLevel({ runtime: "pyodide", sandbox: "required" })).toThrow(/no user namespaces/);
});
