import { type Options, type Program, parse } from "acorn";
import { analyze, type ScopeManager } from "eslint-scope";
import type * as ESTree from "estree";
import { type Analysis, StepSyntaxError, tooDeep } from "./analysis.js";
import type { FlowRecord, UsesRecord } from "./javascript/expressions.js";
import { Walker } from "./javascript/statements.js";

export interface JavaScriptAnalysis extends Analysis {
  /** `sourceType` is `script` only when the source needs sloppy mode to parse. */
  readonly ast: Program;
  /** Always made as for a module: the step's top-level declarations are in `scopes.scopes[1]`. */
  readonly scopes: ScopeManager;
  readonly reads: ReadonlySet<string>;
  readonly writes: ReadonlySet<string>;
  readonly sureWrites: ReadonlySet<string>;
  readonly deferredReads: ReadonlySet<string>;
  readonly deferredWrites: ReadonlySet<string>;
  readonly callReads: ReadonlySet<string>;
  readonly trusted: ReadonlySet<string>;
  /** `delete x` and `delete globalThis.x`. */
  readonly deletes: ReadonlySet<string>;
  /** Changed in place by the code's own words. A getter or a proxy may change more. */
  readonly mutates: ReadonlySet<string>;
  /** The roots of `x.a = `, `x[i]++` and `delete x[i]`. */
  readonly assignsInto: ReadonlySet<string>;
  /** The deferred writes that may happen while this step runs. */
  readonly callWrites: ReadonlySet<string>;
  /** Code that may run mentions `eval`, `Function`, or the global object other than as `globalThis.name`. */
  readonly dynamic: boolean;
  /**
   * The globals that this step's definitions use, if code from elsewhere loads `names` while the step runs.
   * `callReads` cannot know that an earlier step's `main()` calls the `helper` that this step defines.
   */
  usesThrough(names: Iterable<string>): Set<string>;
}

/**
 * Throws `StepSyntaxError`, or `LIMIT` for a source that is nested too deeply. `trustBuiltins` takes `console`, `Math`
 * and the like to be the real ones, unless this step rebinds them.
 */
export function analyzeJavaScript(source: string, { trustBuiltins = true } = {}): JavaScriptAnalysis {
  const ast = parseStep(source);
  try {
    const program = ast as unknown as ESTree.Program;
    const scopes = analyze(program, { ecmaVersion: 2026, sourceType: "module", ignoreEval: true });
    const walk = (trust: boolean) => summarize(new Walker(scopes, trust).program(program), ast, scopes);
    const result = walk(trustBuiltins);
    const rebound = [...result.trusted].some((name) => result.writes.has(name) || result.deferredWrites.has(name));
    return rebound ? walk(false) : result;
  } catch (error) {
    throw error instanceof RangeError ? tooDeep(error) : error;
  }
}

type ParseFailure = SyntaxError & { pos: number; loc: { line: number } };

function parseStep(source: string): Program {
  const options: Options = { ecmaVersion: "latest", ranges: true, locations: true, allowAwaitOutsideFunction: true };
  let furthest: ParseFailure | undefined;
  for (const sourceType of ["module", "script"] as const) {
    try {
      return parse(source, { ...options, sourceType, allowImportExportEverywhere: sourceType === "script" });
    } catch (error) {
      const failure = error as ParseFailure;
      if (error instanceof RangeError || failure.message.startsWith("Not enough stack space")) throw tooDeep(error);
      if (!(error instanceof SyntaxError)) throw error;
      if (!furthest || failure.pos > furthest.pos) furthest = failure;
    }
  }
  const { message, loc } = furthest as ParseFailure;
  throw new StepSyntaxError(message.replace(/ \(\d+:\d+\)$/, ""), loc.line, { cause: furthest });
}

const union = (sets: Iterable<string>[]): Set<string> => new Set(sets.flatMap((set) => [...set]));

function summarize(walker: Walker, ast: Program, scopes: ScopeManager): JavaScriptAnalysis {
  const { flows, trusted } = walker;
  const codes = flows.flatMap((flow) => flow.code ?? []);
  const definitions = new Map<string, UsesRecord[]>();
  for (const { code, plain, writes } of flows) {
    if (code && plain) for (const name of writes) definitions.set(name, [...(definitions.get(name) ?? []), code]);
  }
  const reachable = (names: Iterable<string>, seen: Set<string>): UsesRecord[] => {
    const found: UsesRecord[] = [];
    const queue = [...names];
    for (const name of queue) {
      if (seen.has(name)) continue;
      seen.add(name);
      for (const code of definitions.get(name) ?? []) {
        found.push(code);
        for (const read of code.reads) queue.push(read);
      }
    }
    return found;
  };

  const callReads = new Set<string>();
  const called = new Set<UsesRecord>();
  let dynamic = false;
  let seen = new Set<string>();
  let last = 0n;
  for (const flow of flows) {
    // Code already followed with fewer names bound has nothing to add.
    if (last & ~flow.bound) seen = new Set();
    last = flow.bound;
    let running = flow.code && !flow.plain ? [flow.code] : [];
    running = running.concat(reachable(union([flow.reads, running[0]?.reads ?? []]), seen));
    if (flow.dynamic || running.some((code) => code.dynamic)) {
      dynamic = true;
      running = running.concat(reachable(definitions.keys(), seen));
    }
    for (const code of running) {
      called.add(code);
      for (const name of [...code.reads, ...code.writes]) if (!walker.isBound(name, flow.bound)) callReads.add(name);
    }
  }

  const writes = union(flows.map((flow) => flow.writes));
  const mutates = union([...called].flatMap((uses) => [uses.mutates, uses.touches]));
  const assignsInto = union(flows.map((flow) => flow.assigns));
  followAliases(flows, mutates);
  for (const name of trusted) if (!assignsInto.has(name)) mutates.delete(name);
  return {
    ast,
    scopes,
    reads: walker.reads,
    writes,
    sureWrites: new Set([...writes].filter((name) => walker.isBound(name))),
    deletes: walker.deletes,
    mutates,
    assignsInto,
    deferredReads: union(codes.map((code) => code.reads)),
    deferredWrites: union(codes.map((code) => code.writes)),
    callReads,
    callWrites: union([...called].map((code) => code.writes)),
    dynamic,
    trusted,
    starImport: false,
    flows,
    hasLoop: walker.hasLoop,
    usesThrough: (names) => union(reachable(names, new Set()).flatMap((code) => [code.reads, code.writes])),
  };
}

/** After `y = x`, a change to `y` is one to `x`. */
function followAliases(flows: readonly FlowRecord[], mutated: Set<string>): void {
  for (const flow of flows.toReversed()) {
    const own = new Set([...flow.mutates, ...flow.touches]);
    const holds =
      [...flow.writes].some((name) => mutated.has(name) || own.has(name)) ||
      [...flow.mutates].some((name) => mutated.has(name));
    for (const name of holds ? [...own, ...flow.sources, ...(flow.code?.reads ?? [])] : own) mutated.add(name);
  }
}
