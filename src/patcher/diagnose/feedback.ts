import { StringDecoder } from "node:string_decoder";
import { runToEnd } from "../../../runtime/shell.js";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { anySignal } from "../../base/signals.js";
import { cutInline } from "../../base/text.js";
import { isRecord } from "../../models/content.js";
import type { Session } from "../../session/session.js";
import type { Failure } from "./failure.js";

/** Passes by returning `true` or nothing. Fails by returning `false` or what is wrong, or by throwing. */
export type CheckFunction = (session: Session) => unknown;

export interface CheckCommand {
  /** A program and its arguments. It runs in the workspace, outside any sandbox, and passes by exiting with 0. */
  readonly command: readonly string[];
  /** Default five minutes. */
  readonly timeoutMs?: number;
}

/** A string is a person's words. `{ step }` marks a step as a check, which steps that assert are already. */
export type FeedbackItem = string | CheckFunction | CheckCommand | { readonly step: string };
export type Feedback = FeedbackItem | readonly FeedbackItem[];

/** The feedback, sorted by kind. */
export interface Goals {
  /** The sentences, joined. */
  readonly request: string | undefined;
  readonly checkSteps: readonly string[];
  readonly checks: readonly (CheckFunction | CheckCommand)[];
}

export interface CheckFailure extends Failure {
  /** Its place in `Goals.checks`. */
  readonly check: number;
  /** The variables that a check function asked for. */
  readonly reads: readonly string[];
}

export function goalsOf(feedback: Feedback | undefined, steps: readonly { readonly id: string }[]): Goals {
  const [sentences, checkSteps, checks] = [[] as string[], [] as string[], [] as (CheckFunction | CheckCommand)[]];
  for (const item of [feedback ?? []].flat() as unknown[]) {
    const { step, command } = isRecord(item) ? item : ({} as Record<string, unknown>);
    const isCommand = Array.isArray(command) && command.length > 0 && command.every((word) => typeof word === "string");
    if (typeof item === "string") sentences.push(item.trim());
    else if (typeof item === "function" || isCommand) checks.push(item as CheckFunction | CheckCommand);
    else if (typeof step === "string") checkSteps.push(step);
    else {
      const forms = "a sentence, a function, { command: [program, ...arguments] }, { step }, or a list of these";
      throw new StepgraphError("BAD_ARGUMENT", `Feedback is ${forms}.`);
    }
  }
  const unknown = checkSteps.find((wanted) => !steps.some(({ id }) => id === wanted));
  if (unknown !== undefined) throw new StepgraphError("UNKNOWN_STEP", `There is no step ${JSON.stringify(unknown)}.`);
  return { request: sentences.filter(Boolean).join("\n") || undefined, checkSteps, checks };
}

async function callCheck(check: CheckFunction, session: Session, reads: string[]): Promise<string | undefined> {
  // The variables that it asks for are where the diagnosis starts.
  const watched = new Proxy(session, {
    get(target, key) {
      const member: unknown = Reflect.get(target, key);
      if (typeof member !== "function") return member;
      return (...args: unknown[]) => {
        if (key === "get" || key === "describe") reads.push(String(args[0]));
        return member.apply(target, args);
      };
    },
  });
  try {
    const result = await check(watched);
    if (result === true || result === undefined) return undefined;
    return typeof result === "string" && result
      ? result
      : `This check returned ${String(result)}: ${cutInline(String(check), 400)}`;
  } catch (error) {
    return messageOf(error);
  }
}

const MAX_OUTPUT = 4000;

async function runCommand({ command, timeoutMs = 300_000 }: CheckCommand, cwd: string, signal?: AbortSignal) {
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  let output = "";
  const status = await runToEnd({ argv: command, cwd, env: process.env }, "", {
    signal: anySignal(AbortSignal.timeout(Math.ceil(Math.min(timeoutMs, 2 ** 31 - 1))), signal),
    onOutput(stream, chunk) {
      output = cutInline(output + decoders[stream].write(chunk), MAX_OUTPUT);
    },
  }).catch((cause) => {
    throw new StepgraphError("BAD_ARGUMENT", `Cannot run the check command ${command[0]}: ${messageOf(cause)}`, {
      cause,
    });
  });
  const how = typeof status === "number" ? `exited with status ${status}` : "was stopped before it finished";
  return status === 0 ? undefined : `\`${command.join(" ")}\` ${how}:\n${output.trim()}`;
}

export async function failedChecks(session: Session, { checks }: Goals, signal?: AbortSignal): Promise<CheckFailure[]> {
  const failures: CheckFailure[] = [];
  for (const [index, check] of checks.entries()) {
    signal?.throwIfAborted();
    const reads: string[] = [];
    const message = await (typeof check === "function"
      ? callCheck(check, session, reads)
      : runCommand(check, session.info.workspace, signal));
    signal?.throwIfAborted();
    if (message !== undefined) failures.push({ kind: "check", message, check: index, reads });
  }
  return failures;
}
