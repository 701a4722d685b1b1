// Errors that are not on record as a `StepError`.
import { isRecord } from "../../models/content.js";
import type { Step, StepError } from "../../session/types.js";
import type { Code } from "./code.js";

/** Reads an error as callers record one: an `Error`, a traceback, or an object that holds either or their parts. */
export function recordedError(step: string, recorded: unknown, steps: ReadonlySet<string>): StepError {
  const fields = isRecord(recorded) ? recorded : { message: recorded };
  if (isRecord(fields.error)) return recordedError(step, fields.error, steps);
  const text = (...keys: string[]) => keys.map((key) => fields[key]).find((value) => typeof value === "string") ?? "";
  const given = text("message", "evalue", "error", "stderr", "traceback").trim();
  const traceback = (Array.isArray(fields.traceback) ? fields.traceback.join("\n") : text("traceback")) || given;
  const heads = [...given.matchAll(/^([\w.]*(?:Error|Exception|Exit|Iteration))(?:: ?(.*)|$)/gm)];
  const [, named, rest = ""] = heads.at(-1) ?? [];
  const frames = [...traceback.matchAll(/File "<?(?:step )?(.+?)>?", line (\d+)/g)]
    .map(([, file = "", line]) => ({ step: file, line: Number(line) }))
    .filter((frame) => steps.has(frame.step));
  return {
    type: named ?? (text("type", "ename", "name") || "Error"),
    message: named ? rest : given || `step ${step} failed`,
    traceback,
    frames: Array.isArray(fields.frames) ? fields.frames.filter((frame) => steps.has(frame?.step)) : frames,
  };
}

/** A step succeeds even if its result cannot be shown, and its `repr` then says so. To the patcher that is a failure. */
export function reprError(step: Step & { code: Code }, steps: readonly { code: Code }[]): StepError | undefined {
  const [, name, type] = /^<(\w+), whose repr raised (\w+)>$/.exec(step.repr ?? "") ?? [];
  if (!type || step.status !== "success" || step.mayRaise) return undefined;
  const methods = steps.flatMap(({ code }) =>
    code
      .find(/^function_definition$/)
      .filter((method) => method.child("name")?.text === "__repr__")
      .filter((method) => method.inside(/^class_definition$/)?.child("name")?.text === name)
      .map(({ line }) => ({ step: code.id, line, function: "__repr__" })),
  );
  const frames = [{ step: step.id, line: step.code.statements.at(-1)?.line ?? 1 }, ...methods.slice(-1)];
  return { type, message: `raised by the \`repr\` of the ${name} that the step shows`, traceback: "", frames };
}
