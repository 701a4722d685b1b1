// Actions happen once. They are no part of the program, and to its steps they are changes from outside.
import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { runShell } from "../../../runtime/shell.js";
import { anySignal } from "../../base/signals.js";
import { cut } from "../../base/text.js";
import { BoundedText } from "../../session/outputs.js";
import type { Session } from "../../session/session.js";
import { IMAGE_BYTES, imagePart } from "../artifacts.js";
import { asShown } from "../output-text.js";
import { filesText, lines } from "../step-text.js";
import { checkedTool, STEP_TIME_LIMIT_MS, type StepTool, type WithSession } from "../step-tools.js";
import { replaceOnce } from "../text.js";
import { type ToolContext, ToolResult } from "../tool.js";
import { readFile, writeFile } from "./files.js";

export const ACTIONS = ["shell", "read_file", "write_file", "edit_file"];

const SHOWN_CHARS = 20_000;
/** Progress bars shrink a great deal, so more is collected than is shown. */
const COLLECTED_CHARS = 1_000_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const path = z.string().min(1).describe("From the current folder");

export interface ActionOptions {
  /** Whether a shell can be confined as the kernel is; see `canRunShell`. */
  readonly shell: boolean;
  /** For one command. */
  readonly timeoutMs?: number;
}

/** `shell`, `read_file`, `write_file` and `edit_file`. They take turns with the steps. */
export function actionToolsOn(withSession: WithSession, options: ActionOptions): StepTool[] {
  const { timeoutMs = STEP_TIME_LIMIT_MS } = options;
  const shellTool = checkedTool({
    name: "shell",
    description:
      "Run a shell command once, in the current folder: git, tests, moving files. It is not part of the program and " +
      "is never repeated. What it leaves running is ended.",
    parameters: z.strictObject({ command: z.string().min(1) }),
    exclusive: true,
    run: ({ command }, context) => withSession((session) => shell(session, command, timeoutMs, context), context),
  });
  return [
    ...(options.shell ? [shellTool] : []),
    checkedTool({
      name: "read_file",
      description: "Show a text file or an image.",
      parameters: z.strictObject({
        path,
        offset: z.int().positive().optional().describe("The first line, from 1"),
        limit: z.int().positive().optional().describe("How many lines"),
      }),
      exclusive: true,
      idempotent: true,
      run: (args, context) => withSession((session) => read(session, args), context),
    }),
    checkedTool({
      name: "write_file",
      description: "Create a text file, or replace all of one.",
      parameters: z.strictObject({ path, content: z.string() }),
      exclusive: true,
      run: ({ path, content }, context) => withSession((session) => write(session, path, content, "Wrote"), context),
    }),
    checkedTool({
      name: "edit_file",
      description: "Replace a piece of text that occurs exactly once in a file.",
      parameters: z.strictObject({ path, find: z.string().min(1), replace: z.string() }),
      exclusive: true,
      run: ({ path, find, replace }, context) =>
        withSession(async (session) => {
          const text = textOf(await readFile(session.kernelOptions, path), path);
          return write(session, path, replaceOnce(text, find, replace, path), "Edited");
        }, context),
    }),
  ];
}

async function shell(session: Session, command: string, timeoutMs: number, context: ToolContext) {
  const output = new BoundedText(COLLECTED_CHARS);
  const decoder = new TextDecoder();
  const timeout =
    timeoutMs <= LONGEST_TIMER_MS ? AbortSignal.timeout(Math.ceil(timeoutMs)) : new AbortController().signal;
  const status = await runShell(session.kernelOptions, `exec 2>&1; ${command}`, {
    signal: anySignal(timeout, context.signal),
    onOutput(_, chunk) {
      const text = decoder.decode(chunk, { stream: true });
      output.append(text);
      context.onProgress?.(text);
    },
  });
  const wasKilled = typeof status !== "number";
  if (wasKilled) context.signal?.throwIfAborted();
  const shown = cut(asShown(output.toString()), SHOWN_CHARS);
  const cause = timeout.aborted ? `after its limit of ${timeoutMs} ms` : `by ${status}`;
  const ending = wasKilled ? `The command was ended ${cause}.` : status && `Exit status ${status}.`;
  return new ToolResult(lines(shown, ending) || "The command succeeded, with no output.", {
    isError: status !== 0,
    value: { exitCode: wasKilled ? null : status },
  });
}

async function write(session: Session, path: string, text: string, verb: string) {
  const displacedFiles = await writeFile(session, path, text);
  return new ToolResult(lines(`${verb} ${path}.`, ...filesText({ displacedFiles })), { value: { path } });
}

function textOf(content: Buffer, name: string): string {
  if (isUtf8(content) && !content.includes(0)) return content.toString();
  throw new Error(`${name} is not UTF-8 text. Open it in code, with its encoding or its library.`);
}

async function read(
  session: Session,
  { path, offset = 1, limit = Infinity }: { path: string; offset?: number; limit?: number },
) {
  const content = await readFile(session.kernelOptions, path);
  const image = content.length <= IMAGE_BYTES && !isUtf8(content) && imagePart(content);
  if (image) return new ToolResult([{ type: "text", text: `${path}:` }, image], { value: { path } });
  const all =
    textOf(content, path)
      .replace(/^\uFEFF/, "")
      .match(/[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g) ?? [];
  const value = { path, lines: all.length };
  if (!all.length) return new ToolResult(`${path} is empty.`, { value });
  if (offset > all.length) throw new Error(`${path} has only ${all.length} lines.`);
  let text = "";
  let end = offset - 1;
  for (const line of all.slice(end, end + limit)) {
    if (text && text.length + line.length > SHOWN_CHARS) break;
    text += cut(line, SHOWN_CHARS).replace(/\r\n?$/, "\n");
    end++;
  }
  const isWhole = offset === 1 && end === all.length;
  const more = end < all.length ? ` Go on with offset ${end + 1}.` : "";
  return new ToolResult(isWhole ? text : lines(text, `[Lines ${offset} to ${end} of ${all.length}.${more}]`), {
    value,
  });
}
