import path from "node:path";
import type { Command } from "commander";
import { canRunShell } from "../../../runtime/shell.js";
import { sandboxLevel } from "../../../runtime/start.js";
import { serveSteps } from "../../server/mcp/stdio.js";
import { STEP_TIME_LIMIT_MS } from "../../tools/step-tools.js";
import { addSessionOptions, containedOptions, type SessionFlags } from "../options.js";
import { interruption } from "../signals.js";

export function define(command: Command): void {
  addSessionOptions(command)
    .option("--javascript", "steps are JavaScript")
    .option("--actions", "also offer shell, read_file, write_file and edit_file")
    .action(async (flags: SessionFlags & { readonly javascript?: boolean; readonly actions?: boolean }) => {
      const options = containedOptions(flags, flags.javascript ? "javascript" : "python");
      const { workspace, runtime = "pyodide", sandbox = "auto", launcher } = options;
      sandboxLevel({ runtime, sandbox, launcher });
      // Clients start servers in any folder, often the home or the root, so the current one is no default.
      const stateDir = options.stateDir ?? (workspace && path.join(workspace, ".stepgraph", "mcp"));
      const timeoutMs = options.timeoutMs ?? STEP_TIME_LIMIT_MS;
      const actions = flags.actions ? { shell: canRunShell({ runtime, sandbox, launcher }), timeoutMs } : undefined;
      await serveSteps({ ...options, stateDir, timeoutMs }, interruption(), actions);
    });
}
