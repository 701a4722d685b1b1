// What a model is told after a change to the program.

import { cut } from "../../base/text.js";
import type { ImagePart } from "../../models/types.js";
import { diagnose } from "../../patcher/diagnose/diagnose.js";
import type { Session } from "../../session/session.js";
import type { Step } from "../../session/types.js";
import { imagesOf } from "../artifacts.js";
import { shownParts } from "../output-text.js";
import { errorText, filesText, lines, outputText, statusText } from "../step-text.js";
import { listed } from "../text.js";
import type { Advice } from "./advice.js";
import { newHolds, outdatedText, outsideEffects } from "./holds.js";
import type { Kept } from "./keep.js";
import { changedVariables } from "./variables.js";
import { type RunWatch, resultDigest } from "./watch.js";

export type Change =
  | { readonly kind: "add"; readonly id: string; readonly source: string; readonly before?: string }
  | { readonly kind: "edit"; readonly id: string; readonly source: string }
  | { readonly kind: "remove"; readonly id: string }
  /** `refresh` changes nothing, and only catches up with changes from outside. */
  | { readonly kind: "undo" | "refresh"; readonly id?: undefined };

/** About a step that is set aside. */
export interface Reply {
  readonly text: string;
  readonly status: "failed" | "blocked";
  readonly error?: { readonly type: string; readonly message: string };
}

const MAX_STEPS_SHOWN = 12;
const MAX_IMAGES = 4;
const MAX_WARNINGS = 5;

/** A kernel that died cannot say what the step had done. */
export const actedOutside = (step: Step): boolean =>
  outsideEffects(step).length > 0 || step.error?.type === "KernelDied";

const ids = (steps: readonly Step[]) => steps.map(({ id }) => id);

interface Run {
  readonly watch: RunWatch;
  readonly advice: Advice;
  readonly kept: readonly Kept[];
}

interface Unsuccessful extends Run {
  readonly step: Step;
  /** Why a name that it lacks was not kept. */
  readonly why: readonly string[];
  /** The name that it lacks would be kept on another try. */
  readonly retryHelps: boolean;
}

/** Must be called while the step is still in the program. */
export async function setAsideReply(session: Session, facts: Unsuccessful): Promise<Reply> {
  const { step, watch, advice, why, retryHelps } = facts;
  const failed = step.status === "failed";
  const broken = facts.kept.map(({ id }) => session.getStep(id)).find(({ status }) => status === "failed");
  const text = lines(
    failed
      ? failureText(step, `Step ${step.id} failed and was set aside.`, 20_000, advice)
      : `Step ${step.id} did not run, and was set aside: ${blockedText(step, watch, advice)}`,
    broken && `It needs statements of step ${broken.id}, which fail:\n${errorText(broken.error)}`,
    ...why,
    retryHelps &&
      `A step that failed had set that name. Its statements will be kept next time. ${advice.rerun(step.id)}`,
    failed && !retryHelps && advice.correct(step.id),
    failed && (await diagnosisText(session, step)),
  );
  return { text, status: failed ? "failed" : "blocked", error: failed ? errorOf(step) : undefined };
}

interface Facts extends Run {
  readonly change: Change;
  /** Fingerprints of the results that the change may have reached, from before it. */
  readonly before: ReadonlyMap<string, string>;
  readonly setAside?: Reply;
}

export async function changeReply(session: Session, facts: Facts) {
  const { change, before, watch, advice, kept, setAside } = facts;
  const reached = new Set([...watch.executed, ...before.keys(), ...watch.report.blocked, change.id]);
  const steps = session
    .definitions()
    .filter(({ id }) => reached.has(id) || change.kind === "undo")
    .map(({ id }) => session.getStep(id));
  const target = setAside ? undefined : steps.find(({ id }) => id === change.id);
  const rest = steps.filter(({ id }) => id !== change.id && !kept.some((one) => one.id === id));
  const isNews = (step: Step) =>
    before.has(step.id) ? before.get(step.id) !== resultDigest(step) : change.kind === "undo" || watch.ran(step.id);
  const news = rest.filter((step) => isNews(step) && !session.held().has(step.id));
  const reran = rest.filter(({ id }) => watch.ran(id));
  const unchanged = reran.filter(
    (step) => step.status === "success" && !isNews(step) && shownParts(step).some(Boolean),
  );
  const failed = [...(target ? [target] : []), ...news].filter(({ status }) => status === "failed");
  const blocked = news.filter(({ blockedBy }) => blockedBy?.length);
  const worthShowing = news.filter(
    (step) => failed.includes(step) || (step.status === "success" && outputText(step, 1)),
  );
  const shown = worthShowing.filter((step, at) => step === failed[0] || at >= worthShowing.length - MAX_STEPS_SHOWN);
  const reused = [...(target ? [target] : []), ...shown].filter(({ id, blockedBy }) => !watch.ran(id) && !blockedBy);
  const successes = [...reran, ...news, ...(target ? [target] : [])].filter(({ status }) => status === "success");
  const held = newHolds(session, advice);

  const text = lines(
    setAside?.text ?? (target ? resultText(target, 20_000, facts) : headline(change)),
    ...kept.map(keptText),
    reran.length && `Re-ran: ${listed(ids(reran))}.`,
    unchanged.length && `Printed and showed the same as before: ${listed(ids(unchanged))}.`,
    ...shown.map((step) => resultText(step, 2000, facts)),
    worthShowing.length > shown.length && `${worthShowing.length - shown.length} more steps have new output.`,
    reused.length && `Reused from an earlier run with the same source and inputs, not run now: ${listed(ids(reused))}.`,
    blocked[0] && `Blocked: ${listed(ids(blocked))}. Step ${blocked[0].id}: ${blockedText(blocked[0], watch, advice)}`,
    ...held,
    await outdatedText(session, target?.reads ?? [], advice),
    await watch.listening(() => changedVariables(session, successes, advice)),
    failed[0] && (await diagnosisText(session, failed[0])),
    ...notices(watch, advice),
  );
  const pictured = [...shown, ...(target ? [target] : [])].filter(({ status }) => status === "success");
  const images: ImagePart[] = pictured.flatMap((step) => imagesOf(step, session.info.workspace)).slice(-MAX_IMAGES);
  const status = setAside?.status ?? (target?.blockedBy ? "blocked" : target?.status);
  const withOwn = (when: Reply["status"], list: readonly Step[]) => [
    ...new Set([...(status === when ? [change.id as string] : []), ...ids(list)]),
  ];
  return {
    text,
    images,
    // A call fails if its own step does. A removal or an undo has none, and fails if it breaks another.
    isError: status === undefined ? change.kind !== "refresh" && failed.length > 0 : status !== "success",
    value: {
      id: change.id,
      status,
      setAside: setAside !== undefined,
      error: setAside?.error ?? (target?.status === "failed" ? errorOf(target) : undefined),
      executed: watch.executed,
      failed: withOwn("failed", failed),
      blocked: withOwn("blocked", blocked),
      held: [...session.held().keys()],
    },
  };
}

const errorOf = ({ error }: Step) => error && { type: error.type, message: cut(error.message, 1000) };

function headline({ kind, id }: Change): string | undefined {
  if (kind === "refresh") return undefined;
  return kind === "undo" ? "Undid the last change." : `Removed step ${id}.`;
}

function resultText(step: Step, limit: number, { watch, advice, change }: Facts): string {
  if (step.status === "success") return lines(`Step ${step.id} succeeded.`, outputText(step, limit));
  if (step.status !== "failed") return `Step ${step.id} did not run: ${blockedText(step, watch, advice)}`;
  const isOwn = step.id === change.id;
  return failureText(
    step,
    isOwn ? `Step ${step.id} failed.` : `Step ${step.id} failed, after this change.`,
    limit,
    advice,
  );
}

function failureText(step: Step, opening: string, limit: number, advice: Advice): string {
  const effects = outsideEffects(step);
  const trace = effects.length
    ? `What it did to the outside (${listed(effects)}) was not undone.`
    : "It changed nothing.";
  return lines(
    step.error?.type === "KernelDied" ? opening : `${opening} ${trace}`,
    outputText(step, limit),
    errorText(step.error),
    advice.about(step.error, step.source),
  );
}

function blockedText(step: Step, watch: RunWatch, advice: Advice): string {
  const message = watch.reports.findLast(({ reasons }) => reasons[step.id])?.reasons[step.id]?.message;
  return advice.reword(message ?? statusText(step));
}

function keptText({ id, names, statements, changes }: Kept): string {
  const also = changes.length ? `, and they also change ${listed(changes)}` : "";
  return `Kept from the failed step ${id}, as they provide ${listed(names)}${also}:\n${cut(statements.join("\n"), 600)}`;
}

async function diagnosisText(session: Session, step: Step): Promise<string | undefined> {
  const { findings = [] } = (await diagnose(session, { step: step.id })) ?? {};
  return findings.length ? `Diagnosis:\n${cut(findings.join("\n"), 1500)}` : undefined;
}

function notices({ reports }: RunWatch, advice: Advice): string[] {
  const displacedFiles = reports.flatMap((report) => report.displacedFiles);
  // An earlier run of this call may have removed a file that a later one brought back.
  const files = { displacedFiles, removedFiles: reports.length > 1 ? [] : reports[0]?.removedFiles };
  const warnings = [...new Set(reports.flatMap((report) => report.warnings))];
  return [
    ...filesText(files),
    ...warnings.slice(0, MAX_WARNINGS).map((warning) => `Warning: ${advice.reword(warning)}`),
  ];
}
