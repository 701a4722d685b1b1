// Finds the steps that a sentence, or a test's output, is about.
import { type Clue, clue } from "./evidence.js";
import type { Outline } from "./outline.js";
import type { Program } from "./program.js";

/** A request often names what it wants, and the code holds what that would replace. */
const ALTERNATIVES = [
  "mean median average avg mode sum total",
  "min max minimum maximum smallest largest lowest highest",
  "sort sorted order ascending descending reverse reversed",
  "round floor ceil decimal digit precision fixed",
  "std stdev pstdev variance deviation",
  "plot chart figure bar scatter hist histogram",
  "dropna fillna missing nan null none",
  "upper lower uppercase lowercase capitalize title",
  "join merge inner outer",
  "print log show display",
].map((group) => group.split(" "));

const FILLER = new Set(
  "the and for not but use with from that this should instead please make are was its has have than then into".split(
    " ",
  ),
);

function stemsIn(text: string): Set<string> {
  const words =
    text
      .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
      .toLowerCase()
      .match(/\p{L}{2,}|\d+(?:\.\d+)?/gu) ?? [];
  return new Set(words.filter((word) => !FILLER.has(word)).map((word) => word.replace(/(?<=\p{L}{3})s$/u, "")));
}

/** A term counts for less the more steps have it, and for more in the step that sets a variable by that name. */
export function wordingClues(
  program: Program,
  text: string,
  { outline, alternatives }: { outline: Outline; alternatives: boolean },
): Clue[] {
  const said = stemsIn(text);
  const implied = ALTERNATIVES.filter((group) => alternatives && group.some((term) => said.has(term))).flat();
  const steps = program.steps
    .filter(({ id }) => !outline.onlyImports(id))
    .map(({ id, source, writes, files }) => ({
      id,
      terms: stemsIn(`${id} ${source}`),
      makes: stemsIn([...writes, ...(files?.writes ?? [])].join(" ")),
    }));
  const clues = new Map<string, { weight: number; terms: string[] }>();
  for (const term of new Set([...said, ...implied])) {
    const having = steps.filter(({ terms }) => terms.has(term));
    const weight = !said.has(term) ? (/^(?:sum|total)$/.test(term) ? 0.3 : 0.8) : /^\d/.test(term) ? 0.4 : 1;
    for (const { id, makes } of having) {
      const found = clues.get(id) ?? { weight: 0, terms: [] };
      found.weight += (weight * (makes.has(term) ? 1.5 : 1)) / Math.sqrt(having.length);
      found.terms.push(term);
      clues.set(id, found);
    }
  }
  const best = [...clues.values()].reduce((most, { weight }) => Math.max(most, weight), 0);
  return [...clues]
    .filter(([, { weight }]) => weight >= best / 3)
    .map(([step, { weight, terms }]) =>
      clue(step, "pointed-at", weight / best, `it mentions ${terms.slice(0, 3).join(", ")}`),
    );
}
