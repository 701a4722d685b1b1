import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { findInterpreter } from "../../../runtime/cpython/interpreter.js";
import { canRunShell } from "../../../runtime/shell.js";
import { sandboxLevel } from "../../../runtime/start.js";
import { StepgraphError } from "../../base/errors.js";
import { isLoopback } from "../../server/http/access.js";
import { DEFAULT_LIMITS, MB, type ServerLimits } from "../../server/limits.js";
import { startServer } from "../../server/server.js";
import { DEFAULT_SESSION, filledTrash } from "../../server/sessions/served-session.js";
import { removeTree } from "../../session/folders.js";
import { STEP_TIME_LIMIT_MS } from "../../tools/step-tools.js";
import {
  addKernelOptions,
  collect,
  containedOptions,
  positiveInteger,
  positiveNumber,
  type SessionFlags,
} from "../options.js";
import { interruption } from "../signals.js";

interface ServeFlags extends SessionFlags {
  readonly host: string;
  readonly port: number;
  readonly allowHost?: readonly string[];
  readonly javascript?: boolean;
  readonly actions?: boolean;
  readonly replayEffects?: boolean;
  readonly checkpoints: boolean;
  readonly attached?: boolean;
  readonly kernels: number;
  readonly wait: number;
  readonly maxSessions: number;
  readonly maxRequest: number;
  readonly maxFile: number;
  readonly maxRate: number;
}

/** V8 holds no string of more than 512 MiB. */
const LARGEST_REQUEST_MB = 500;
const LONGEST_WAIT_SECONDS = 86_400;

const upTo = (most: number, parse: (text: string) => number) => (text: string) => {
  if (parse(text) > most) throw new InvalidArgumentError(`Give at most ${most}.`);
  return parse(text);
};
const portNumber = upTo(65_535, (text) => (text === "0" ? 0 : positiveInteger(text)));

export function define(command: Command): void {
  const limits = DEFAULT_LIMITS;
  command
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--port <n>", "the port; 0 takes a free one", portNumber, 0)
    .option("--allow-host <name>", "another name that clients use, such as *.example.com (repeatable)", collect)
    .option("--state <dir>", "where sessions and their workspaces are kept (default: a temporary folder)")
    .option("--workspace <dir>", `the folder that the session "${DEFAULT_SESSION}" works in`);
  addKernelOptions(command)
    .option("--javascript", "steps are JavaScript")
    .option("--actions", "also offer MCP clients shell, read_file, write_file and edit_file")
    .option("--replay-effects", "let a step that acted on the outside execute again to rebuild state")
    .option("--no-checkpoints", "keep no forked copies of a kernel")
    .option("--kernels <n>", "how many sessions have a live kernel", positiveInteger, limits.kernels)
    .option(
      "--wait <seconds>",
      "how long a request waits for a kernel",
      upTo(LONGEST_WAIT_SECONDS, positiveNumber),
      limits.waitMs / 1000,
    )
    .option("--max-sessions <n>", "how many sessions there may be", positiveInteger, limits.sessions)
    .option(
      "--max-request <mb>",
      "the largest JSON body",
      upTo(LARGEST_REQUEST_MB, positiveNumber),
      limits.requestBytes / MB,
    )
    .option("--max-file <mb>", "the largest upload", positiveNumber, limits.fileBytes / MB)
    .option("--max-rate <n>", "requests a second from one address", positiveInteger, limits.requestsPerSecond)
    .option("--attached", "stop when standard input closes, as it does when the parent process dies")
    .action(serve);
}

const limitsOf = (flags: ServeFlags): ServerLimits => ({
  kernels: flags.kernels,
  waitMs: flags.wait * 1000,
  sessions: flags.maxSessions,
  requestBytes: Math.ceil(flags.maxRequest * MB),
  fileBytes: Math.ceil(flags.maxFile * MB),
  requestsPerSecond: flags.maxRate,
});

function takeToken(): string | undefined {
  const token = process.env.STEPGRAPH_TOKEN?.trim();
  // A launcher gets this process's environment.
  delete process.env.STEPGRAPH_TOKEN;
  if (!token || /^[!-~]+$/.test(token)) return token || undefined;
  throw new StepgraphError(
    "BAD_ARGUMENT",
    "STEPGRAPH_TOKEN must be printable ASCII without spaces, to fit in a header.",
  );
}

function removeTemporaryState(root: string, flags: ServeFlags): void {
  const trash = flags.workspace && filledTrash(path.join(root, "sessions", DEFAULT_SESSION, "state"));
  if (trash) console.error(`Files that were displaced from the workspace are kept in ${trash}.`);
  else removeTree(root);
}

async function serve(flags: ServeFlags): Promise<void> {
  const given = takeToken();
  const token = given ?? randomBytes(24).toString("base64url");
  if (!flags.host) throw new StepgraphError("BAD_ARGUMENT", "--host is empty. For every address, give 0.0.0.0.");
  const { stateDir, ...options } = containedOptions(flags, flags.javascript ? "javascript" : "python");
  const { runtime = "pyodide", sandbox = "auto", launcher, python, timeoutMs = STEP_TIME_LIMIT_MS } = options;
  const level = sandboxLevel({ runtime, sandbox, launcher });
  if (python && !launcher) await findInterpreter(python);

  const stops = [once(interruption(), "abort")];
  if (flags.attached) stops.push(once(process.stdin.resume(), "close"), once(process.stdin, "end"));
  const stopped = Promise.any(stops);
  const root = stateDir ?? fs.mkdtempSync(path.join(tmpdir(), "stepgraph-server-"));
  try {
    const server = await startServer({
      ...{ host: flags.host, port: flags.port, allowedHosts: flags.allowHost ?? [], token },
      stateDir: root,
      limits: limitsOf(flags),
      actions: flags.actions ? { shell: canRunShell({ runtime, sandbox, launcher }), timeoutMs } : undefined,
      session: {
        ...options,
        timeoutMs,
        replayEffects: flags.replayEffects,
        checkpoints: flags.checkpoints,
      },
    });
    console.log(server.url);
    const notes = [
      !given && `Token: ${token}`,
      !stateDir && "Sessions end with this server. To keep them, give --state.",
      !isLoopback(flags.host) &&
        `Listening on ${flags.host} without TLS. Use a private network or a proxy that adds it.`,
      level === "none" && "Steps run unconfined, with your rights, and can reach one another's sessions.",
    ];
    for (const note of notes) if (note) console.error(note);
    await stopped;
    await server.close();
  } finally {
    if (flags.attached) process.stdin.destroy();
    if (!stateDir) removeTemporaryState(root, flags);
  }
}
