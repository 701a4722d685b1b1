import type { Clue, Evidence } from "./clues.js";
import { sourcesOf } from "./patch.js";
import type { Program, StepView } from "./program.js";
import type { Protection } from "./protection.js";
import { groupBy, onlyImports } from "./slice.js";
import { assignment, isDefinition, isImport, mask, statements, variablesIn } from "./source.js";

export interface Suspect {
  readonly step: string;
  /** Means something only beside the other scores. The step that raised is among the first three whatever its score. */
  readonly score: number;
  readonly reasons: readonly string[];
}

/** A step's functions and settings are as good as part of it, and take this much of the suspicion that falls on it. */
const SHARES = { function: 0.85, setting: 0.7 };
/** A step that does nothing but call the function has less room for a fault than the function has. */
const SHARE_OF_A_BARE_CALL = 1.05;
/** So many are shown. The step that raised is at fault too often for any clues to push it out of them. */
export const SUSPECTS_THAT_COUNT = 3;

const rounded = (score: number): number => Math.round(score * 1000) / 1000;

const onlyCalls = (source: string, { language }: Program): boolean =>
  /^[\w\s$,]+=[\s[]*[\w$]+\([\w\s$,]*\)(?: for [\w\s,]+\])?[\s;]*$/.test(mask(source, language));

/** Whether the step only defines functions and classes, or only sets values that come from no variable but `imported` ones. */
function roleOf(
  { source }: StepView,
  { language }: Program,
  imported: ReadonlySet<string>,
): keyof typeof SHARES | undefined {
  const heads = statements(source, language).flatMap(([head]) => (head && !isImport(head) ? [head] : []));
  if (heads.some(isDefinition)) return "function";
  const isSetting = (value: string | undefined) =>
    value !== undefined &&
    variablesIn(value.replace(/[\w$]+\s*:|\b(?:True|False|None|true|false|null)\b/g, "")).every((name) =>
      imported.has(name),
    );
  return heads.length && heads.every((head) => isSetting(assignment(head)?.value)) ? "setting" : undefined;
}

/** A step's score is its bearing on the failure plus its clues, or its share of a reader's score if that is more. */
export function rank({ program, failure, slice }: Evidence, clues: readonly Clue[], protection: Protection): Suspect[] {
  // What a passing check has looked at is less likely to be wrong.
  const passing = new Set(
    program.steps.filter(({ id, status }) => status === "success" && protection.covers(id)).map(({ id }) => id),
  );
  const vouched = new Set(program.edges.filter(({ to }) => passing.has(to)).map(({ from }) => from));
  const outOf = groupBy(slice.links, ({ edge }) => edge.from);
  const against = groupBy(clues, ({ step }) => step);
  const inSlice = new Set([...slice.steps.map(({ id }) => id), ...clues.map(({ step }) => step)]);

  const imported = new Set(slice.steps.filter((step) => onlyImports(step, program)).flatMap(({ writes }) => writes));
  const sources = sourcesOf(slice.steps);
  const scored = new Map<string, Suspect>();
  // From the end, so that readers are scored first, and so that of equals the later step comes first.
  for (const step of program.steps.toReversed().filter(({ id }) => inSlice.has(id))) {
    const own = (against.get(step.id) ?? []).sort((a, b) => b.weight - a.weight);
    const links = outOf.get(step.id) ?? [];
    const role = roleOf(step, program, imported);
    const shares = links.map(({ edge: { to }, share }) => {
      if (!role || to === failure.step) return 0;
      const part =
        role === "function" && onlyCalls(sources.get(to) ?? "", program) ? SHARE_OF_A_BARE_CALL : SHARES[role];
      return part * share * (scored.get(to)?.score ?? 0);
    });
    const flow =
      (slice.bearing.get(step.id) ?? 0) * (vouched.has(step.id) ? 0.6 : 1) * (failure.kind === "request" ? 0.3 : 1);
    const direct = own.reduce((sum, { weight }) => sum + weight, flow);
    const score = shares.reduce((most, share) => Math.max(most, share), direct);
    const link = links[Math.max(0, shares.indexOf(score))];
    const reasons = own.map(({ why }) => why);
    if (link && !own.length)
      reasons.push(`step ${link.edge.to} ${link.name ? `reads \`${link.name}\` from` : "depends on"} it`);
    scored.set(step.id, { step: step.id, score: rounded(score), reasons });
  }
  const failedLine = failure.error?.frames.find(({ step }) => step === failure.step)?.line;
  const open = ({ step }: Suspect) => !protection.covers(step, step === failure.step ? failedLine : undefined);
  return inOrder([...scored.values()].filter(open), failure.step);
}

function inOrder(suspects: Suspect[], failedStep: string | undefined): Suspect[] {
  suspects.sort((a, b) => b.score - a.score);
  const failed = suspects.findIndex(({ step }) => step === failedStep);
  if (failed >= SUSPECTS_THAT_COUNT) suspects.splice(SUSPECTS_THAT_COUNT - 1, 0, ...suspects.splice(failed, 1));
  return suspects;
}

/** Adds clues that bear on their own step alone, and not on its functions and settings. */
export function rankAgain(suspects: readonly Suspect[], clues: readonly Clue[], failedStep?: string): Suspect[] {
  const raised = suspects.map(({ step, score, reasons }) => {
    const found = clues.find((clue) => clue.step === step);
    return found
      ? { step, score: rounded(score + found.weight), reasons: [found.why, ...reasons] }
      : { step, score, reasons };
  });
  return clues.length ? inOrder(raised, failedStep) : raised;
}
