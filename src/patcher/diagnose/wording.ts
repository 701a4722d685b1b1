// Finds the code that a sentence, or a test's output, is about.
import type { Code } from "./code.js";
import { wordsOf } from "./spelling.js";

/** A request often names what it wants, and the code holds what that would replace. */
const RELATED_WORDS = [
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

const FILLER =
  /^(?:the|and|for|not|but|use|with|from|that|this|should|instead|please|make|are|was|its|has|have|than|then|into)$/;

function stemsIn(text: string): Set<string> {
  const words = (text.match(/\p{L}{2,}|\d+(?:\.\d+)?/gu) ?? []).flatMap(wordsOf);
  return new Set(words.filter((word) => !FILLER.test(word)).map((word) => word.replace(/(?<=\p{L}{3})s$/u, "")));
}

/** The best match first. A word counts for less the more places have it, and double in a name that the code binds. */
export function mentioning(codes: readonly Code[], text: string): { code: Code; words: string[] }[] {
  const said = stemsIn(text);
  const related = RELATED_WORDS.filter((group) => group.some((word) => said.has(word))).flat();
  const places = codes.map((code) => ({
    code,
    stems: stemsIn(`${code.id} ${code.source}`),
    score: 0,
    words: [] as string[],
  }));
  for (const word of new Set([...said, ...related])) {
    const having = places.filter(({ stems }) => stems.has(word));
    for (const place of having) {
      const isBound = stemsIn(place.code.binds.join(" ")).has(word);
      place.score += ((said.has(word) ? 2 : 1) * (isBound ? 2 : 1)) / having.length;
      place.words.push(word);
    }
  }
  return places.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
}
