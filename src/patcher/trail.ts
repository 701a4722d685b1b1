// Follows the value that an error quotes back to where it came from.
import { type Clue, clue, type Evidence } from "./clues.js";
import type { Failure } from "./failure.js";
import { mentions } from "./focus.js";
import type { Program } from "./program.js";
import type { FlowingValue } from "./slice.js";

const MAX_MARKS = 6;
/** Small whole numbers are in too many values to tell one from another. */
const NUMBER = /(?<![\w.])(?:-\d+(?:\.\d+)?|\d+\.\d+|\d{2,})(?![\w.])/g;
const QUOTED = /(?<!\w)(['"])(.{2,80}?)\1/g;

/** The texts and numbers in the message that the failing lines do not spell out, and so got from a variable. */
function marksOf({ steps }: Program, { kind, message, error }: Failure): string[] {
  // These quote names and types, not values.
  if (!error || /^(?:syntax|timeout|crash|missing-(?:name|module|attribute))$/.test(kind)) return [];
  const text = message.slice(0, 500).replace(/\b(?:line|column|char|position|base) \d+/g, "");
  const quoted = kind === "bad-type" ? [] : [...text.matchAll(QUOTED)].map((found) => found[2] ?? "");
  const parts = kind === "check" ? quoted.flatMap((whole) => whole.split(/\s+/)) : quoted;
  const lines = error.frames.map(({ step, line }) => steps.find(({ id }) => id === step)?.source.split("\n")[line - 1]);
  return [...new Set([...parts, ...(text.replace(QUOTED, "").match(NUMBER) ?? [])])]
    .filter((mark) => mark.length > 1 && !mentions(lines.join("\n"), [mark]))
    .slice(0, MAX_MARKS);
}

export interface MarkedValue extends FlowingValue {
  readonly mark: string;
}

/** The values that show something that the message quotes, once for each such thing. */
export const trailOf = (program: Program, failure: Failure, values: readonly FlowingValue[]): MarkedValue[] =>
  marksOf(program, failure).flatMap((mark) =>
    values
      .filter(({ summary }) => mentions(summary.preview.replaceAll("\\n", "\n"), [mark]))
      .map((value) => ({ ...value, mark })),
  );

/** The steps whose result shows the quoted value when none of their inputs does. */
export function* origins({ trail, failure }: Evidence): Iterable<Clue> {
  // A wrong result first appears where it is worked out, wherever the mistake was made.
  if (failure.kind === "check") return;
  const first = trail.filter(({ from, mark }) => !trail.some((input) => input.to === from && input.mark === mark));
  const byStep = new Map(first.map((value) => [value.from, value]));
  for (const [step, { name, mark }] of byStep) {
    yield clue(step, 0.45 / Math.sqrt(byStep.size), `${JSON.stringify(mark)} first appears in its \`${name}\``);
  }
}
