import type { Clue, Evidence } from "./evidence.js";
import type { FailureKind } from "./failure.js";
import { FLOW_CLUES } from "./flow-clues.js";
import { groupBy } from "./group-by.js";
import type { Protection } from "./protection.js";
import { SOURCE_CLUES } from "./source-clues.js";
import { VALUE_CLUES } from "./value-clues.js";
import { FITTED } from "./weights.js";

export interface Suspect {
  readonly step: string;
  /** Its share of the suspicion, from 0 to 1. The step that raised is among the first three whatever its score. */
  readonly score: number;
  readonly reasons: readonly string[];
}

/** So many are shown. The step that raised is at fault too often for any clues to push it out of them. */
export const SUSPECTS_THAT_COUNT = 3;
/** A clue that adds less than this to the log of the odds is not given as a reason. */
const TELLING = 0.25;
const MOST_REASONS = 3;

/** For the clues that the seeded faults have too few of to fit a weight. */
export const GIVEN: Readonly<Record<string, number>> = {
  edited: 1.5,
  copies: -2,
  "leaves-too-few": 1.5,
  "name-astray": 6,
  "error-of-the-text": 2,
  "file-astray": 2,
  "pointed-at": 4,
  checked: 1,
  probed: 1,
  stirs: 1,
};

/** A clue may count for more in one family of failures than in another. */
export function familyOf(kind: FailureKind): string {
  if (kind === "check" || kind === "request") return "check";
  if (/^missing-(?:key|attribute|file)$/.test(kind)) return "lookup";
  return kind === "bad-type" ? "type" : "other";
}

export const cluesIn = (evidence: Evidence): Clue[] =>
  [...FLOW_CLUES, ...SOURCE_CLUES, ...VALUE_CLUES].flatMap((find) => [...find(evidence)]);

/** Each step that may be changed, with the strongest clue of each kind. Of equals, the later step comes first. */
export function candidates({ program, failure }: Evidence, clues: readonly Clue[], protection: Protection) {
  const against = groupBy(
    clues.filter(({ strength }) => strength > 0),
    ({ step }) => step,
  );
  const failedLine = failure.error?.frames.find(({ step }) => step === failure.step)?.line;
  return program.steps.toReversed().flatMap(({ id }) => {
    const all = against.get(id)?.sort((a, b) => a.strength - b.strength);
    if (!all || protection.covers(id, id === failure.step ? failedLine : undefined)) return [];
    return [{ step: id, clues: [...new Map(all.map((one) => [one.kind, one])).values()] }];
  });
}

/** A step's clues add up to the log of the odds that it is at fault. */
export function rank(evidence: Evidence, clues: readonly Clue[], protection: Protection): Suspect[] {
  const { failure, slice } = evidence;
  const family = familyOf(failure.kind);
  const worth = ({ kind, strength }: Clue) =>
    strength * (GIVEN[kind] ?? (FITTED[kind]?.all ?? 0) + (FITTED[kind]?.[family] ?? 0));
  const outOf = groupBy(
    slice.links.toSorted((a, b) => b.nearness - a.nearness),
    ({ from }) => from,
  );
  const scored = candidates(evidence, clues, protection).map(({ step, clues }) => {
    const told = [
      ...groupBy(
        clues.filter(({ why }) => why),
        ({ why = "" }) => why,
      ),
    ]
      .map(([why, same]) => ({
        why,
        worth: same.reduce((sum, one) => sum + worth(one), 0),
        always: same.some(({ kind }) => /raised|between/.test(kind)),
      }))
      .filter((reason) => reason.always || reason.worth >= TELLING)
      .sort((a, b) => b.worth - a.worth);
    const [link] = outOf.get(step) ?? [];
    const flow = link
      ? `step ${link.to} ${link.name ? `reads \`${link.name}\` from` : "depends on"} it`
      : "the failure depends on it";
    const reasons = told.length ? told.slice(0, MOST_REASONS).map(({ why }) => why) : [flow];
    return { step, reasons, odds: Math.exp(clues.reduce((sum, one) => sum + worth(one), 0)) };
  });
  scored.sort((a, b) => b.odds - a.odds);
  const failed = scored.findIndex(({ step }) => step === failure.step);
  if (failed >= SUSPECTS_THAT_COUNT) scored.splice(SUSPECTS_THAT_COUNT - 1, 0, ...scored.splice(failed, 1));
  const total = scored.reduce((sum, { odds }) => sum + odds, 0);
  return scored.map(({ step, reasons, odds }) => ({ step, score: Number((odds / total).toPrecision(3)), reasons }));
}
