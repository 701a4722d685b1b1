import { StepgraphError } from "../src/base/errors.js";
import { type Analysis, type Analyzer, type Language, type Outcome, readsOf, writesOf } from "./analysis.js";

export interface AnalysisOptions {
  /** Default: `python`. */
  readonly language?: Language;
}

const MAX_SOURCE_CHARACTERS = 4_000_000;

const LOADERS: Record<Language, () => Promise<Analyzer>> = {
  python: async () => (await import("./python.js")).startPythonAnalyzer(),
  javascript: async () => (await import("./javascript/analyzer.js")).javaScriptAnalyzer,
};
const loaded = new Map<Language, Promise<Analyzer>>();

/** The process has one analyzer for each language. */
export async function loadAnalyzer(options: AnalysisOptions | undefined): Promise<Analyzer> {
  const language = typeof options === "object" || options === undefined ? (options?.language ?? "python") : undefined;
  if (!language || !Object.hasOwn(LOADERS, language)) {
    throw new StepgraphError(
      "BAD_ARGUMENT",
      'The options must be { language: "python" } or { language: "javascript" }.',
    );
  }
  let loading = loaded.get(language);
  if (!loading) {
    loading = LOADERS[language]().then(guarded);
    loaded.set(language, loading);
    loading.catch(() => loaded.delete(language));
  }
  return loading;
}

/** Analyzes each distinct source once, and none that is too large. */
function guarded(analyzer: Analyzer): Analyzer {
  const tooLarge = ({ length }: string) =>
    new StepgraphError(
      "LIMIT",
      `The source has ${length} characters; at most ${MAX_SOURCE_CHARACTERS} can be analyzed. Keep data in a file.`,
    );
  return {
    ...analyzer,
    analyze(sources, trustBuiltins) {
      const distinct = [...new Set(sources)].filter((source) => source.length <= MAX_SOURCE_CHARACTERS);
      const outcomes = new Map(analyzer.analyze(distinct, trustBuiltins).map((outcome, at) => [distinct[at], outcome]));
      return sources.map((source): Outcome => outcomes.get(source) ?? tooLarge(source));
    },
  };
}

export function checkSource(source: unknown): void {
  if (typeof source !== "string") {
    throw new StepgraphError("BAD_ARGUMENT", `A step's source must be a string, not ${typeof source}.`);
  }
}

async function analyzeOne(source: string, options: AnalysisOptions | undefined): Promise<Analysis> {
  checkSource(source);
  const [outcome] = (await loadAnalyzer(options)).analyze([source], true) as [Outcome];
  if (outcome instanceof StepgraphError) throw outcome;
  return outcome;
}

/** The globals whose earlier value `source`, or a function that it defines, may load. Builtins count. */
export const getReads = async (source: string, options?: AnalysisOptions): Promise<Set<string>> =>
  readsOf(await analyzeOne(source, options));

/** The globals that `source`, or a function that it defines, may bind or delete. */
export const getWrites = async (source: string, options?: AnalysisOptions): Promise<Set<string>> =>
  writesOf(await analyzeOne(source, options));
