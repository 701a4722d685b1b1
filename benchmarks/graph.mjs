// The graph alone: the time to build it, record a run, and invalidate it, at two sizes.
// Usage: node benchmarks/graph.mjs [STEPS] [python|javascript]
import { ExecutionStateGraph } from "stepgraph";

const steps = Number(process.argv[2] ?? 100_000);
const language = process.argv[3] ?? "python";
if (!Number.isInteger(steps) || steps < 20) throw new Error("STEPS must be a whole number, 20 or more.");
const [append, guard] = language === "python" ? ["append", "if c:"] : ["push", "if (c)"];

const SHAPES = {
  chain: (at) => (at ? `v${at} = v${at - 1} + 1` : "v0 = 0"),
  distinct: (at) => (at ? `v${at} = v${at - 1} + "${at}"` : 'v0 = ""'),
  rebind: (at) => (at ? `x = x + ${at}` : "x = 0"),
  mutate: (at) => (at ? `x.${append}(${at})` : "x = []"),
  conditional: (at) => (at ? `${guard} x = x + ${at}` : "x = 0"),
};

function time(action) {
  const start = performance.now();
  action();
  return performance.now() - start;
}

async function measure(sourceOf, count) {
  const graph = await ExecutionStateGraph.create({ language });
  let stale;
  const build = time(() => {
    for (let at = 0; at < count; at++) graph.addStep(`s${at}`, sourceOf(at));
    stale = graph.staleSteps();
  });
  const record = time(() => {
    for (const id of stale) graph.recordOutput(id, null, "success");
  });
  const invalidate = time(() => {
    graph.editStep("s0", `${sourceOf(0)}\nedited = 1`);
    stale = graph.staleSteps();
  });
  if (stale.length !== count) throw new Error(`${stale.length} of ${count} steps are stale.`);
  return { build, record, invalidate };
}

console.log(`${language}: milliseconds for ${steps} steps (and as a multiple of the time for a tenth as many)`);
for (const [shape, sourceOf] of Object.entries(SHAPES)) {
  await measure(sourceOf, Math.min(steps, 2000));
  const small = await measure(sourceOf, Math.round(steps / 10));
  const large = await measure(sourceOf, steps);
  const cells = Object.entries(large).map(
    ([phase, ms]) => `${phase} ${ms.toFixed(0)} (${(ms / small[phase]).toFixed(1)}x)`,
  );
  console.log(
    shape.padEnd(12),
    cells
      .map((cell) => cell.padEnd(26))
      .join("")
      .trimEnd(),
  );
}
