// The rules that name suspects. `RULES` gives their order, and the first rule to name a step gives it its place.
import { globalsBoundBy } from "../../../analyzers/syntax/names.js";
import type { ValueSummary } from "../../session/types.js";
import { type Code, inputDataIn, isImport, nodesIn } from "./code.js";
import type { Failure } from "./failure.js";
import type { Incident } from "./incident.js";
import { codesOf } from "./program.js";
import { type Cause, changesInPlace, type Flow, isDefinition, type Origins } from "./trace.js";
import { mentioning } from "./wording.js";

export type Evidence = Incident & Origins;

export interface Accusation {
  /** A step's id, or a module's path. */
  readonly id: string;
  readonly reason: string;
  /** It rests on more than the traceback and the order of the data flow. */
  readonly isFinding?: boolean;
}

type Rule = (evidence: Evidence) => Accusation[];

/** The failed step worked until an edit changed one of its inputs. */
const editedSince: Rule = ({ program, failure }) => {
  let culprit = failure.step;
  for (const { id, reason } of program.steps.toReversed()) {
    if (id !== culprit) continue;
    if (reason?.kind === "input-changed") culprit = reason.step ?? reason.name;
    else if (reason?.kind !== "edited" || id === failure.step) return [];
  }
  return culprit
    ? [{ id: culprit, reason: `it was edited since step ${failure.step} last worked`, isFinding: true }]
    : [];
};

/** What is wrong with the value, if it is of the kind that the error complains of. */
function complaintAbout({ preview, length, shape }: ValueSummary, { kind, message }: Failure): string | undefined {
  if (/^(?:None|null|undefined)$/.test(preview))
    return /None|null|undefined/.test(message) ? `is ${preview}` : undefined;
  const needsItems =
    /arithmetic|bad-index/.test(kind) || /empty|0 sample|zero-size|at least one|no objects/i.test(message);
  if (needsItems && (length === 0 || shape?.includes(0))) return "is empty";
  return /^(?:arithmetic|timeout)$/.test(kind) && /^0(?:\.0)?$/.test(preview) ? "is 0" : undefined;
}

/** The step after which a value was first empty, zero or `None`, and before it the function that returned that. */
const badValue: Rule = ({ failure, flows, causes }) => {
  // A list that its reader goes on to fill is meant to start empty.
  const isFilled = ({ name, to }: Flow) =>
    causes.some(({ code, statement }) => code.id === to && changesInPlace(statement, name));
  const badInto = (id?: string) =>
    flows.find((flow) => flow.to === id && flow.value && complaintAbout(flow.value, failure) && !isFilled(flow));
  let origin = badInto(failure.step);
  for (let earlier = origin; earlier; earlier = badInto(earlier.from)) origin = earlier;
  if (!origin?.value) return [];
  const { name, from, value } = origin;
  const reason = `\`${name}\` ${complaintAbout(value, failure)} after`;
  const called = causes.filter(
    ({ statement, use }) => isDefinition(statement) && use?.by.code.id === from && use.by.use?.name === name,
  );
  return [
    ...called.map(({ code, use }) => ({
      id: code.id,
      reason: `${reason} step ${from} calls its \`${use?.name}\``,
      isFinding: true,
    })),
    { id: from, reason: `${reason} it`, isFinding: true },
  ];
};

/** Where the error was raised, and then the callers. */
const traceback: Rule = ({ frames, failure, isWrongAnswer }) => {
  if (isWrongAnswer || failure.step === undefined) return [];
  const ids = frames.length ? frames.map(({ code }) => code.id).reverse() : [failure.step];
  return [...new Set(ids)].map((id, at) => ({
    id,
    reason: at ? "it called the code that raised" : "it raised the error",
  }));
};

const computes = ({ statement }: Cause): boolean =>
  !isImport(statement) &&
  !inputDataIn(statement, true) &&
  nodesIn(statement, /operator|binary|call|subscript|augmented|return/).length > 0;

/** A function that so many steps use would likely have shown a fault elsewhere. */
const MANY_USERS = 3;

/** Code that computes comes first, less the helpers of many steps, and then the nearest. A function precedes its caller. */
export function byRoomForError(causes: readonly Cause[]): Cause[] {
  const distanceOf = ({ statement, distance, use }: Cause): number =>
    use && isDefinition(statement) ? distanceOf(use.by) - 0.01 : distance;
  const tierOf = (cause: Cause) =>
    !computes(cause) ? 2 : isDefinition(cause.statement) && cause.users.size >= MANY_USERS ? 1 : 0;
  return causes
    .filter(({ statement }) => !isImport(statement))
    .map((cause) => ({ cause, tier: tierOf(cause), distance: distanceOf(cause) }))
    .sort((a, b) => a.tier - b.tier || a.distance - b.distance)
    .map(({ cause }) => cause);
}

function useOf({ use, statement }: Cause): string {
  if (!use) return "the failure depends on it";
  if (isDefinition(statement)) return `the failure depends on its \`${use.name}\`, line ${statement.line}`;
  return `step ${use.by.code.id} ${use.name ? `reads \`${use.name}\` from` : "depends on"} it`;
}

/** Input data is no suspect, since with other data any check can be passed. */
const dataFlow: Rule = ({ causes, isWrongAnswer }) =>
  byRoomForError(causes)
    .filter(({ statement }) => !inputDataIn(statement, isWrongAnswer))
    .map((cause) => ({ id: cause.code.id, reason: useOf(cause) }));

/** A check's message names a function or a variable, as in "median gave 3". Also named is what that was made from. */
const namedByCheck: Rule = ({ failure, causes, isWrongAnswer }) => {
  const words = new Set(isWrongAnswer ? failure.error?.message.match(/[\p{L}_][\p{L}\p{N}_]+/gu) : []);
  const nameIn = (cause: Cause | undefined): string | undefined =>
    cause?.use && (globalsBoundBy(cause.statement).find((name) => words.has(name)) ?? nameIn(cause.use.by));
  const named = words.size ? byRoomForError(causes).filter((cause) => computes(cause) && nameIn(cause)) : [];
  return named.map((cause) => ({ id: cause.code.id, reason: `the check's message names \`${nameIn(cause)}\`` }));
};

/** The code that has the words of a request, or of a test command's output. */
const wording: Rule = ({ program, failure, goals, causes }) => {
  const text = goals.request ?? (failure.step === undefined && !causes.length ? failure.message : "");
  const doesWork = (code: Code) => !code.statements.every(isImport);
  const found = text ? mentioning(codesOf(program).filter(doesWork), text).slice(0, 3) : [];
  return found.map(({ code, words }) => ({ id: code.id, reason: `it mentions ${words.slice(0, 3).join(", ")}` }));
};

/** With nothing else to go by: the steps that write files, which a test command may read, and then the last ones. */
const results: Rule = ({ program: { steps }, failure, causes }) => {
  if (failure.step !== undefined || causes.length) return [];
  const writers = steps.flatMap(({ id, files }) =>
    files.writes[0] ? { id, reason: `it writes ${files.writes[0]}` } : [],
  );
  const last = steps.slice(-3).map(({ id }) => ({ id, reason: "it is among the last steps" }));
  return [...writers, ...last.reverse()];
};

const RULES = [editedSince, badValue, traceback, namedByCheck, wording, dataFlow, results];

export const accuse = (evidence: Evidence): Accusation[] => RULES.flatMap((rule) => rule(evidence));
