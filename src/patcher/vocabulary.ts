// What the rest of the program and the failure offer a variant as replacements.
import type { Language } from "../../analyzers/analysis.js";
import type { Evidence } from "./evidence.js";
import { TABLE } from "./slips.js";
import { stringsIn } from "./source.js";
import { isAlike } from "./spelling.js";
import { typeOf } from "./values.js";

export interface Vocabulary {
  readonly language: Language;
  readonly message: string;
  /** What the failure looked for, or else the texts and numbers that it quotes. */
  readonly wanted: readonly string[];
  /** The words in the steps' strings, and the keys and columns of their values. */
  readonly words: readonly string[];
  /** The strings that steps use as subscripts. */
  readonly fields: readonly string[];
  /** The step is given, or makes, an array or a table. */
  readonly hasTables: boolean;
  /** No other step has the word. */
  isLonely(word: string): boolean;
  /** Of a variable that the step is given. */
  typeOf(name: string): string | undefined;
  /** The variables that may have been meant in place of this one. */
  relatives(name: string): readonly string[];
}

/** Finding the variants takes time of its own, which no deadline interrupts. A longer step is mostly data. */
export const LONGEST_SOURCE = 4000;
const MOST_WORDS = 500;
const MOST_WANTED = 3;

/** For each step of the slice. */
export function vocabularyOf({ program, failure, slice, outline, sought }: Evidence): (step: string) => Vocabulary {
  const { language } = program;
  const message = failure.message.slice(0, 500);
  const sources = slice.steps.map(({ source }) => source.slice(0, LONGEST_SOURCE));
  const texts = sources.flatMap((source) => stringsIn(source, language));
  const quoted = texts.flatMap((text) => (/^[\w-]+$/.test(text) ? text : (text.match(/\w+/g) ?? [])));
  const words = [...new Set([...slice.links.flatMap(({ value }) => [...(value?.keys ?? [])]), ...quoted])].slice(
    0,
    MOST_WORDS,
  );
  const fields = [...new Set(sources.flatMap((source) => source.match(/(?<=\[["'])\w+(?=["']\])/g) ?? []))];
  const quotes =
    failure.kind === "bad-type" ? [] : [...message.matchAll(/'([^']{1,40})'|"([^"]{1,40})"|(?<![\w.])(\d[\d.]*)/g)];
  // To write the text that a check expects into a step would satisfy it and show nothing.
  const offered = quotes.map((found) => (failure.kind === "check" ? found[3] : found.slice(1).find(Boolean)));
  const wanted = sought ? [sought] : [...new Set(offered.filter((one) => one !== undefined))].slice(0, MOST_WANTED);
  const isLonely = (word: string) => outline.usersOf(word) <= 1;
  const usesTables = program.steps.some(({ id }) => outline.terms(id).has("pandas") || outline.terms(id).has("numpy"));
  return (step) => {
    // The variable that was meant is often in no step of the slice, for the very reason that it went unused.
    const earlier = program.steps.slice(0, outline.position(step)).filter(({ id }) => !outline.onlyImports(id));
    const bound = new Set(earlier.flatMap(({ writes }) => writes));
    const relatives = (name: string) => {
      if (!bound.has(name) || outline.definerOf(name, step)) return [];
      const linked = earlier.flatMap(({ id, writes }) =>
        writes.includes(name) ? [...outline.terms(id)] : outline.terms(id).has(name) ? writes : [],
      );
      const similar = [...bound].filter((other) => isAlike(other, name));
      return [...linked, ...similar].filter((other) => bound.has(other) && !outline.definerOf(other, step));
    };
    const { inputs = [], outputs = [] } = slice.roles.get(step) ?? {};
    const types = new Map(
      [...outputs, ...inputs].flatMap(({ name, value }) => (value ? [[name, typeOf(value.summary)]] : [])),
    );
    const hasTables = usesTables && (!types.size || [...types.values()].some((type) => TABLE.test(type)));
    return {
      language,
      message,
      wanted,
      words,
      fields,
      hasTables,
      isLonely,
      relatives,
      typeOf: (name) => types.get(name),
    };
  };
}
