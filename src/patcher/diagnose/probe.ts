// Evidence by experiment: code in which one small change makes a failed check pass is likely the code at fault.
import { FUNCTION } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { StepgraphError } from "../../base/errors.js";
import { anySignal } from "../../base/signals.js";
import type { Session } from "../../session/session.js";
import { COLLECTION, contains, isConstant } from "./code.js";
import { failedChecks } from "./feedback.js";
import { Module } from "./modules.js";
import { type Accusation, byRoomForError, type Evidence } from "./rank.js";

const EXCHANGEABLE = [
  "< <= > >=",
  "== !=",
  "=== !==",
  "+ - *",
  "* / // %",
  "+= -=",
  "& | ^",
  "&= |= ^=",
  "and or",
  "&& ||",
  "min max",
  "any all",
  "True False",
].map((group) => group.split(" "));

/** What else the node could have been. Outside functions, literals and `==` are the data and the expected answers. */
function replacementsFor(node: SyntaxNode): string[] {
  const { type, text, parent } = node;
  const [first, second, third] = node.namedChildren;
  const isInFunction = node.inside(FUNCTION) !== undefined;
  const isEquality = (one?: SyntaxNode) => one?.children.some((token) => /^[=!]==?$/.test(token.type));
  const collection = node.inside(COLLECTION);
  if (!isInFunction && (isEquality(parent) || (collection && isConstant(collection)))) return [];
  if (/^(?:integer|number)$/.test(type) && /^\d+$/.test(text)) {
    const n = Number(text);
    const isOperand = isInFunction || /operator|binary|slice|subscript/.test(parent?.type ?? "");
    return isOperand ? [n - 1, n + 1, ...(n && n % 10 === 0 ? [n * 10, n / 10] : [])].map(String) : [];
  }
  if (/^(?:argument_list|arguments)$/.test(type) && first && second && !third && second.type !== "keyword_argument")
    return [`(${second.text}, ${first.text})`];
  if (node.children.length || type.startsWith("string") || (!isInFunction && /^(?:true|false)$/.test(type))) return [];
  return EXCHANGEABLE.flatMap((group) => (group.includes(text) ? group.filter((other) => other !== text) : []));
}

/** A changed step may do what it never did before, so it only ever runs with no way out of its own workspace. */
async function sandboxedFork(session: Session): Promise<Session | undefined> {
  const longest = session.steps().reduce((most, { durationMs }) => Math.max(most, durationMs), 0);
  const timeoutMs = Math.ceil(500 + 3 * longest);
  try {
    return await session.fork({ sandbox: "required", allowNetwork: false, functions: {}, timeoutMs });
  } catch (error) {
    if (error instanceof StepgraphError && error.code === "SANDBOX_UNAVAILABLE") return undefined;
    throw error;
  }
}

/** Tries the suspects in the order given, and stops at the first change that passes. */
export async function probe(
  { program: { session, steps }, failure, causes, checks, goals }: Evidence,
  suspects: readonly string[],
  probeMs: number,
  cancellation?: AbortSignal,
): Promise<Accusation[]> {
  // A command runs outside the sandbox, so it is not given files that a changed step wrote.
  if (!session || (failure.step === undefined && goals.checks.some((check) => "command" in check))) return [];
  const changes = byRoomForError(causes)
    .filter(({ code }) => suspects.includes(code.id))
    .sort((a, b) => suspects.indexOf(a.code.id) - suspects.indexOf(b.code.id))
    .flatMap(({ code, statement }) => {
      const fixed = checks.in(code);
      const nodes = statement.descendants().filter((node) => !fixed.some((check) => contains(check, node)));
      return nodes.flatMap((node) => replacementsFor(node).map((text) => ({ code, node, text })));
    });
  const signal = anySignal(AbortSignal.timeout(Math.ceil(probeMs)), cancellation);
  const fork = changes.length ? await sandboxedFork(session) : undefined;
  if (!fork) return [];

  const unrelated = steps.filter(({ id, status }) => status === "failed" && id !== failure.step).map(({ id }) => id);
  const passes = async (retryFailed: boolean) => {
    const { failed, cancelled } = await fork.run({ signal, retryFailed, stopOnFailure: !unrelated.length });
    if (cancelled || failed.some((id) => !unrelated.includes(id))) return false;
    if (failure.step === undefined) return (await failedChecks(fork, goals)).length === 0;
    return fork.getStep(failure.step).status === "success";
  };
  try {
    // A failure that goes away by itself says nothing of any change.
    for (const { code, node, text } of (await passes(true)) ? [] : changes) {
      if (signal.aborted) break;
      const source = code.source.slice(0, node.start) + text + code.source.slice(node.end);
      if (source === code.source) continue;
      const version = fork.definitions().map((step) => (step.id === code.id ? { ...step, source } : step));
      await fork.setStepsAndFiles(version, code instanceof Module ? [code.editTo(source)] : []);
      const reason = `the failure goes away if line ${node.line} has \`${text}\` for \`${node.text}\``;
      if (await passes(false)) return [{ id: code.id, reason, isFinding: true }];
      await fork.undo();
    }
  } finally {
    await fork.close();
  }
  cancellation?.throwIfAborted();
  return [];
}
