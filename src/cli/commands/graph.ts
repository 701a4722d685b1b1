import { existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { type Command, Option } from "commander";
import { StepgraphError } from "../../base/errors.js";
import { dot, mermaid } from "../../report/diagrams.js";
import type { GraphView } from "../../report/view.js";
import { viewOf } from "../../report/view-of.js";
import { Session } from "../../session/session.js";
import { Store } from "../../store/store.js";
import { addFileOptions, type FileFlags, type FileSession, isStateFolder, lookAt } from "../file-session.js";
import { foldersOf } from "../options.js";
import { checkWritable, writeReport } from "../output.js";

const FORMATS = {
  mermaid,
  dot,
  json: (view: GraphView) => `${JSON.stringify(view, null, 2)}\n`,
  html: async (view: GraphView) => (await import("../../report/html/page.js")).htmlPage(view),
};
type Format = keyof typeof FORMATS;

const EXTENSIONS: Readonly<Record<string, Format>> = {
  ".dot": "dot",
  ".gv": "dot",
  ".json": "json",
  ".html": "html",
  ".htm": "html",
};

interface GraphFlags extends FileFlags {
  readonly format?: Format;
  readonly json?: boolean;
  readonly output?: string;
  readonly conversation?: string;
}

async function readState<T>(stateDir: string, read: (session: Session) => T | Promise<T>): Promise<T> {
  const session = await Session.open({ stateDir, readOnly: true });
  try {
    return await read(session);
  } finally {
    await session.close();
  }
}

async function viewOfState(folder: string, conversation?: string): Promise<GraphView> {
  const { agentSessionFolder } = await import("../../agent/state/layout.js");
  const stateDir = isStateFolder(folder) ? folder : agentSessionFolder(folder, conversation);
  if (!stateDir) throw new StepgraphError("NO_STATE", `${folder} is not the state folder of a session or an agent.`);
  return readState(stateDir, (session) => viewOf(session, { title: path.basename(path.resolve(folder)) }));
}

async function viewOfLastRun({ file, session, document }: FileSession): Promise<GraphView> {
  // To another kind of kernel than the last run's, every step is stale, which would hide what the user came to see.
  const last = await readState(session.info.stateDir, ({ info }) => info.runtime);
  const plan = last === session.info.runtime ? await session.plan() : undefined;
  return viewOf(session, { title: path.basename(file), document, plan });
}

/** A session with a new state folder starts its kernel, and one that only reads an empty folder does not. */
async function viewOfFile(file: string, flags: FileFlags): Promise<GraphView> {
  if (isStateFolder(foldersOf(file, flags).stateDir)) return lookAt(file, flags, viewOfLastRun);
  const empty = { ...flags, state: mkdtempSync(path.join(tmpdir(), "stepgraph-state-")) };
  try {
    new Store(foldersOf(file, empty).stateDir).close();
    return await lookAt(file, empty, ({ session, document }) =>
      viewOf(session, { title: path.basename(file), document }),
    );
  } finally {
    rmSync(empty.state, { recursive: true, force: true });
  }
}

export function define(command: Command): void {
  addFileOptions(command.argument("<file>", "a notebook, a script, or the state folder of a session or an agent"))
    .addOption(
      new Option("--format <format>", "default: by the output's name, else mermaid").choices(Object.keys(FORMATS)),
    )
    .addOption(new Option("--json", "the same as --format json").conflicts("format"))
    .option("-o, --output <file>", "write to this file, and not to stdout")
    .option("--conversation <id>", "which of an agent's conversations (default: the latest)")
    .action(async (target: string, flags: GraphFlags) => {
      const { output } = flags;
      const view =
        existsSync(target) && statSync(target).isDirectory()
          ? await viewOfState(target, flags.conversation)
          : await viewOfFile(target, flags);
      const format = flags.json ? "json" : (flags.format ?? EXTENSIONS[path.extname(output ?? "").toLowerCase()]);
      const text = await FORMATS[format ?? "mermaid"](view);
      if (output === undefined) process.stdout.write(text);
      else {
        checkWritable(output, [target]);
        writeReport(output, text);
      }
    });
}
