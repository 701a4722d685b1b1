import { createContext, runInContext } from "node:vm";
import fc from "fast-check";
import { loadPyodide } from "pyodide";
import { expect, test } from "vitest";
import { ExecutionStateGraph } from "../../src/index.js";

/** A real namespace. `run` gives what the step showed, or undefined if it raised. */
interface Live {
  run(source: string): string | undefined;
  /** The variables' contents, and which objects they share. */
  dump(): string;
}

interface Dialect {
  readonly language: "python" | "javascript";
  /** Binds every variable, so that no step depends on a name being absent. */
  readonly prelude: readonly string[];
  /** X, Y and Z stand for lists, N and M for numbers, F and G for functions, and K for a digit. */
  readonly statements: readonly string[];
  /** Kept apart, as one of these makes nearly everything stale and so hides faults. */
  readonly drastic: readonly string[];
  open(): Promise<() => Live>;
}

const python: Dialect = {
  language: "python",
  prelude: [
    ...["a = [1]", "b = [2]", "c = [3]", "n = 1", "m = 2", "def f(v): return [0]", "g = lambda v: [1]"],
    ...["it = iter(range(999))", "class Box:\n  def __init__(self, v): self.v = v", "o = Box([])", "d = {}"],
  ],
  statements: [
    ...["X = [K]", "X = Y", "X = Y[:]", "X = [Y, Z]", "X = Y + [N]", "X, Y = Y, X", "X = Y = [K]", "X = list(Y)"],
    ...["X.append(K)", "X.append(N)", "X.append(Y)", "X += [K]", "X[:] = [K]", "X[0] = Y", "X.reverse()"],
    ...["N = K", "N += K", "N = M + K", "N = len(X)", "show(X)", "show(N)", "show(len(X))", "N = sum(1 for _ in X)"],
    ...[
      "if N % 2: X = Y",
      "if N % 2: M = K",
      "if len(X) % 2: Y.append(K)",
      "X = Y if N % 2 else Z",
      "(X := Y).append(K)",
    ],
    "for t in X[:3]:\n  if isinstance(t, list): t.append(K)",
    "for _ in range(2):\n  X.append(K)\n  X = Y",
    "[t.append(K) for t in X[:3] if isinstance(t, list)]",
    "X = next((t for t in Y if isinstance(t, list)), [K])",
    "try:\n  N = 6 // (M % 2)\nexcept ZeroDivisionError:\n  pass",
    "match [X]:\n  case [Y]: pass",
    ...["def F(v): return X", "def F(v): return v", "def F(v): return [N]", "F = lambda v: [len(X)]", "F = G"],
    ...["def F(v): v.append(K); return [K]", "def F(v): X.append(N); return [K]", "def f(v): return g(v)"],
    ...["def F(v, s=X): s.append(K); return s", "def F(v, s=[]): s.append(K); return s[:]"],
    ...["def F(v):\n  global N\n  N += 1\n  return [N]", "def F(v):\n  global X\n  X = v\n  return [K]"],
    ...["F = (lambda s: lambda v: s.append(K) or s)(X)", "X = F(Y)", "F(X)", "show(F([K]))", "X = list(map(F, [Y]))"],
    ...["it = iter(range(K, 999))", "it = (t + N for t in range(999))", "N = next(it)", "for N in it: break"],
    ...["o = Box(X)", "o.v = X", "X = o.v", "o.v.append(K)", "show(o.v)"],
    ...["d = {}", "d[K] = X", "X = d.get(K, [K])", "X = d.setdefault(K, Y)", "show(d)"],
    ...["import collections\nd = collections.defaultdict(lambda: [0])\nd[K]", "X.append(K); 1 / (N % 2)"],
  ],
  drastic: [
    ...['exec("X = Y")', 'N = eval("len(X)")', 'globals()["X"].append(K)', 'exec("def F(v): return X")'],
    ...['def F(v): return eval("X")', "from fixture import *", "X = ("],
  ],
  async open() {
    const pyodide = await loadPyodide();
    const open = pyodide.runPython(`
import builtins, sys, types
shown = []
builtins.show = lambda value: shown.append(describe(value, {}))
sys.modules["fixture"] = fixture = types.ModuleType("fixture")
fixture.n = 77
def describe(value, seen):
    if not isinstance(value, (list, dict)): return repr(value)
    if id(value) in seen: return f"#{seen[id(value)]}"
    seen[id(value)] = len(seen)
    items = value if isinstance(value, list) else [part for item in value.items() for part in item]
    return "[" + ",".join(describe(item, seen) for item in items) + "]"
class Live:
    def __init__(self): self.names = {}
    def run(self, source):
        shown.clear()
        try: exec(source, self.names)
        except Exception: return None
        return " ".join(shown)
    def dump(self): return describe(eval("[a, b, c, n, m, d, o.v]", self.names), {})
Live`);
    return () => open();
  },
};

const javascript: Dialect = {
  language: "javascript",
  prelude: [
    ...["var a = [1]", "var b = [2]", "var c = [3]", "var n = 1", "var m = 2", "function f(v) { return [0] }"],
    ...["var g = (v) => [1]", "var it = Array(999).keys()", "var o = { v: [] }"],
  ],
  statements: [
    ...["X = [K]", "X = Y", "X = [...Y]", "X = [Y, Z]", "X = Y.concat([N])", "[X, Y] = [Y, X]", "X = Y = [K]", "var X"],
    ...[
      "X.push(K)",
      "X.push(N)",
      "X.push(Y)",
      "X[0] = Y",
      "X.reverse()",
      "X.length = 1",
      "X?.push(K)",
      "(X = Y).push(K)",
    ],
    ...["N = K", "N++", "N = M + K", "N = X.length", "show(X)", "show(N)", "N &&= K", "globalThis.N = K"],
    ...["if (N % 2) X = Y", "if (N % 2) M = K", "if (X.length % 2) Y.push(K)", "X = N % 2 ? Y : Z"],
    "for (const t of X.slice(0, 3)) if (Array.isArray(t)) t.push(K)",
    "for (let i = 0; i < 2; i++) { X.push(K); X = Y }",
    "X.slice(0, 3).forEach((t) => t.push?.(K))",
    "{ const t = X; t.push(K) }",
    "X = Y.find(Array.isArray) ?? [K]",
    "switch (N % 2) { case 0: M = K; break; default: X = Y }",
    ...["function F(v) { return X }", "F = (v) => v", "F = () => [N]", "F = G", "F = (v) => { v.push(K); return [K] }"],
    ...["function F() { X.push(N); return [K] }", "function f(v) { return g(v) }", "F = () => [++N]"],
    ...["F = (v) => { X = v; return [K] }", "F = ((s) => () => (s.push(K), s))(X)", "{ let k = K; F = () => [k++] }"],
    ...["X = F(Y)", "F(X)", "show(F([K]))", "X = [Y].map(F)", "it = Array(999).keys()", "N = it.next().value"],
    ...["o = { v: X }", "o.v = X", "({ v: X } = o)", "o.v.push(K)", "show(o.v)", "Object.assign(o, { v: X })"],
    ...["o = new (class { v = X })()", "X.push(K); if (N % 2) throw 1"],
  ],
  drastic: ['eval("X = Y")', 'N = Function("return X.length")()', 'globalThis["X" + ""].push(K)', "X = ("],
  async open() {
    const describe = (value: unknown, seen = new Map<unknown, number>()): string => {
      if (!Array.isArray(value)) return String(value);
      if (seen.has(value)) return `#${seen.get(value)}`;
      seen.set(value, seen.size);
      return `[${value.map((item) => describe(item, seen))}]`;
    };
    return () => {
      const shown: string[] = [];
      const context = createContext({ show: (value: unknown) => shown.push(describe(value)) });
      return {
        run(source) {
          shown.length = 0;
          try {
            runInContext(source, context);
          } catch {
            return undefined;
          }
          return shown.join(" ");
        },
        dump: () => describe(runInContext("[a, b, c, n, m, o.v]", context)),
      };
    };
  },
};

function histories(statements: readonly string[]) {
  const [list, number, callable] = [
    ["a", "b", "c"],
    ["n", "m"],
    ["f", "g"],
  ].map((names) => fc.constantFrom(...names));
  const holes = fc.record({
    X: list!,
    Y: list!,
    Z: list!,
    N: number!,
    M: number!,
    F: callable!,
    G: callable!,
    K: fc.nat(9),
  });
  const statement = fc
    .tuple(fc.noBias(fc.constantFrom(...statements)), holes)
    .map(([text, values]) => text.replace(/\b[XYZNMFGK]\b/g, (hole) => String(values[hole as "X"])));
  const source = fc.array(statement, { minLength: 1, maxLength: 2 });
  const change = fc.record({
    kind: fc.constantFrom("edit", "edit", "insert", "append", "move", "remove", "reload", "execute", "force"),
    at: fc.nat(30),
    to: fc.nat(30),
    source,
    /** How many of the stale steps are executed before the next change. */
    executes: fc.constantFrom(Infinity, Infinity, Infinity, 0, 1, 3),
  });
  return fc.tuple(fc.array(source, { minLength: 3, maxLength: 12, size: "max" }), fc.array(change, { maxLength: 8 }));
}

const cases = [python, javascript].flatMap((dialect) => [
  { dialect, kind: "ordinary", statements: dialect.statements },
  { dialect, kind: "dynamic", statements: [...dialect.statements, ...dialect.drastic] },
]);

test.each(cases)(
  "executing staleSteps() in a live namespace equals a fresh run: $dialect.language, $kind code",
  async ({ dialect, statements }) => {
    const open = await dialect.open();
    const join = (lines: string[]) => lines.join(dialect.language === "python" ? "\n" : ";\n");
    let compared = 0;

    const property = fc.asyncProperty(histories(statements), async ([sources, changes]) => {
      let graph = await ExecutionStateGraph.create({ language: dialect.language });
      const live = open();
      const prelude = dialect.prelude.map((source, at) => graph.addStep(`p${at}`, source));
      const ids = sources.map((lines, at) => graph.addStep(`s${at}`, join(lines)));
      const execute = (id: string) => {
        if (id.length % 2) graph.recordOutput(id, undefined, "executing");
        const shown = live.run(graph.getNode(id).source);
        graph.recordOutput(id, shown, shown === undefined ? "failed" : "success");
      };
      const runAndCompare = () => {
        graph.staleSteps().forEach(execute);
        const fresh = open();
        const nodes = [...prelude, ...ids].map((id) => graph.getNode(id));
        const outputs = nodes.map((node) => fresh.run(node.source));
        if (outputs.includes(undefined)) {
          expect(graph.staleSteps()).not.toEqual([]);
          return;
        }
        expect(nodes.map((node) => node.output)).toEqual(outputs);
        expect(live.dump()).toBe(fresh.dump());
        expect(graph.staleSteps()).toEqual([]);
        compared++;
      };

      runAndCompare();
      for (const [round, { kind, at, to, source, executes }] of changes.entries()) {
        const id = ids[at % ids.length]!;
        if (kind === "edit") graph.editStep(id, join(source));
        else if (kind === "append") ids.push(graph.addStep(`new${round}`, join(source)));
        else if (kind === "insert")
          ids.splice(ids.indexOf(id), 0, graph.addStep(`in${round}`, join(source), { before: id }));
        else if (kind === "reload") graph = await ExecutionStateGraph.fromJSON(JSON.stringify(graph));
        else if (kind === "execute") execute(id);
        else if (kind === "force") graph.recordOutput(id, undefined, "stale");
        else if (ids.length > 1) {
          ids.splice(ids.indexOf(id), 1);
          const place = to % (ids.length + 1);
          if (kind === "remove") graph.removeStep(id);
          else {
            graph.moveStep(id, { before: ids[place] });
            ids.splice(place, 0, id);
          }
        }
        if (executes === Infinity) runAndCompare();
        else if (executes) graph.staleSteps().slice(0, executes).forEach(execute);
      }
      runAndCompare();
    });
    await fc.assert(property, { numRuns: Number(process.env.STEPGRAPH_FUZZ_RUNS ?? 300) });
    expect(compared).toBeGreaterThan(100);
  },
);
