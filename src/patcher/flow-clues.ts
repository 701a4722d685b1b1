// The evidence that lies in where a step stands in the traceback and the data flow, and in what kind of step it is.
import { type Clue, clue, type Evidence, type Finder } from "./evidence.js";
import { groupBy } from "./group-by.js";
import { choicesIn, KEPT } from "./slice.js";
import { isHandle, isRawText } from "./values.js";

/** A step with more choices than this has no more room for a fault. */
const MOST_CHOICES = 30;
const roomOf = (choices: number): number => Math.log1p(Math.min(choices, MOST_CHOICES)) / 3;

function* traceback({ failure: { step, error, kind } }: Evidence): Iterable<Clue> {
  if (step === undefined) return;
  const innermost = error?.frames.at(-1)?.step ?? step;
  const why = "it called the function that raised";
  yield innermost === step ? clue(step, "raised", 1, "it raised the error") : clue(step, "raised-in-a-call", 1, why);
  if (/^(?:syntax|missing-(?:name|module))$/.test(kind)) yield clue(innermost, "error-of-the-text");
  if (innermost !== step) yield clue(innermost, "function-raised", 1, "its function raised the error");
  for (const frame of error?.frames ?? [])
    if (frame.step !== step && frame.step !== innermost) yield clue(frame.step, "function-between", 1, why);
}

function* distance({ slice, failure, outline, program }: Evidence): Iterable<Clue> {
  const last = failure.step === undefined ? program.steps.length : outline.position(failure.step);
  for (const { id } of slice.steps) {
    const nearness = slice.nearness.get(id);
    if (id === failure.step) continue;
    if (outline.onlyImports(id)) yield clue(id, "imports");
    else if (nearness === undefined) yield clue(id, "off-the-path");
    else yield* [clue(id, "near", nearness), clue(id, "far", Math.min(3, -Math.log(nearness)) / 2)];
    if (outline.defines(id)) yield clue(id, "defines");
    yield clue(id, "late", outline.position(id) / last);
  }
  for (const { from, share } of slice.roles.get(failure.step ?? "")?.inputs ?? [])
    if (share > KEPT.plain) yield clue(from, "direct");
}

function* work({ slice, failure, outline }: Evidence): Iterable<Clue> {
  for (const { id, nearness, work, resizes, reached, inputs } of slice.roles.values()) {
    for (const { step, lines, depth } of reached) {
      if (depth && step !== id) yield clue(step, "room", roomOf(choicesIn(lines)));
      if (depth && step !== id && id === failure.step) yield clue(step, "called-at-failure", KEPT.call ** (depth - 1));
    }
    const choices = choicesIn(
      (reached[0]?.lines ?? []).filter((line) => outline.lines(id).includes(line) || id !== failure.step),
    );
    if (id === failure.step) yield clue(id, "room-at-failure", roomOf(choices));
    if (id === failure.step) continue;
    yield* [clue(id, `makes-${work}`, nearness), clue(id, "room", roomOf(choices))];
    if (choices <= 1) yield clue(id, "no-room");
    if (choices <= 3 && reached.some(({ step }) => step !== id)) yield clue(id, "only-calls");
    if (resizes) yield clue(id, "resizes", nearness);
    if (inputs.some(({ isVariable, value }) => !isVariable || isRawText(value))) yield clue(id, "parses");
    else if (!inputs.some(({ value }) => value)) yield clue(id, "starts-data");
  }
}

/** Every step that uses a connection may have changed it, but most leave it as it was opened. */
function* handles({ slice }: Evidence): Iterable<Clue> {
  for (const { name, from, value } of slice.links) {
    if (!value || !isHandle(value)) continue;
    const wasGiven = slice.roles.get(from)?.inputs.some((input) => input.name === name);
    yield wasGiven ? clue(from, "uses-handle") : clue(from, "opens-handle", 1, `it opens \`${name}\``);
  }
}

/** A result that other steps took without trouble is less likely to be wrong. */
function* otherReaders({ program, slice, outline, failure }: Evidence): Iterable<Clue> {
  const content = program.edges.filter(({ to }) => !slice.nearness.has(to) && outline.step(to)?.status === "success");
  for (const [id, edges] of groupBy(content, ({ from }) => from)) {
    if (slice.nearness.has(id) && id !== failure.step && !outline.onlyImports(id))
      yield clue(id, "serves-others", Math.min(3, edges.length) / 3);
  }
}

function* recentEdits({ program, slice, failure }: Evidence): Iterable<Clue> {
  const edited = slice.steps.filter((step) => step.edited && failure.kind !== "request");
  let cause = failure.step;
  for (const { id, changedBy } of program.steps.toReversed()) if (id === cause) cause = changedBy ?? id;
  for (const { id } of edited) {
    yield id === cause && id !== failure.step
      ? clue(id, "edited", 1 + 2 / edited.length, `it was edited since step ${failure.step} last worked`)
      : clue(id, "edited", 1 / edited.length, "it was edited");
  }
}

export const FLOW_CLUES: readonly Finder[] = [traceback, distance, work, handles, otherReaders, recentEdits];
