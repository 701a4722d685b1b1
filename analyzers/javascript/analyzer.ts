import { runInNewContext } from "node:vm";
import { StepgraphError } from "../../src/base/errors.js";
import type { Analyzer, Outcome } from "../analysis.js";
import { analyzeJavaScript } from "../javascript.js";

const BUILTINS = new Set([
  ...(runInNewContext("Object.getOwnPropertyNames(globalThis)") as string[]),
  ..."Buffer TextDecoder TextEncoder URL URLSearchParams require setTimeout structuredClone".split(" "),
]);
const STATELESS = new Set("assert assert/strict buffer os path querystring url util zlib".split(" "));

function outcomeOf(source: string, trustBuiltins: boolean): Outcome {
  try {
    // A graph keeps its analyses, so it must not be left holding their syntax trees.
    const { ast, scopes, usesThrough, ...analysis } = analyzeJavaScript(source, { trustBuiltins });
    return analysis;
  } catch (error) {
    if (error instanceof StepgraphError) return error;
    throw error;
  }
}

export const javaScriptAnalyzer: Analyzer = {
  analyze: (sources, trustBuiltins) => sources.map((source) => outcomeOf(source, trustBuiltins)),
  isBuiltin: (name) => BUILTINS.has(name),
  isStateless: (module) => STATELESS.has(module),
};
