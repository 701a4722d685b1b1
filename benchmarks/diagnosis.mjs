// How often `diagnose` ranks the step at fault first, and among the first three, on programs with one seeded fault.
//   node benchmarks/diagnosis.mjs --python EXE [--set development|held-out] [--program NAME] [--probe SECONDS] [--misses]
// EXE needs numpy and pandas. Without it the Python programs run on Pyodide, and those that need packages are left out.
// After using a held-out result to change the ranking, move that program to faults/development and write a new one.
import { parseArgs } from "node:util";
import { diagnose } from "stepgraph";
import { programsOf, sessionFor } from "./faults.mjs";

const text = { type: "string" };
const { values: flags } = parseArgs({
  options: { python: text, set: text, program: text, probe: { ...text, default: "10" }, misses: { type: "boolean" } },
});

/** Each in a new session, so that no history of edits gives the fault away. */
async function inSession(program, steps, look) {
  const session = await sessionFor(program, flags.python);
  try {
    await session.setSteps(steps);
    return await look(session, await session.run());
  } finally {
    await session.close();
  }
}

/** The step that raised, then the steps that feed it, nearest first. */
function nearestFirst(session, raised) {
  const order = [raised];
  for (const id of order) {
    const parents = session.edges().filter(({ to }) => to === id);
    for (const { from } of parents.reverse()) if (!order.includes(from)) order.push(from);
  }
  return order;
}

async function measure(program) {
  await inSession(program, program.steps, (_session, report) => {
    if (!report.ok) throw new Error(`${program.name} fails in step ${report.failed} with no fault seeded`);
  });
  const results = [];
  for (const { name, step, steps } of program.faults) {
    await inSession(program, steps, async (session, { failed: [raised] }) => {
      if (raised === undefined) throw new Error(`${name} makes no step fail`);
      const plain = await diagnose(session);
      const start = performance.now();
      const { suspects, text } = await diagnose(session, { probeMs: Number(flags.probe) * 1000 });
      const ms = performance.now() - start;
      const ranked = suspects.map((suspect) => suspect.step);
      if (flags.misses && ranked[0] !== step)
        console.error(`${name} is at rank ${ranked.indexOf(step) + 1}, after ${Math.round(ms)} ms\n${text}\n`);
      const rankings = {
        probing: ranked,
        diagnose: plain.suspects.map((suspect) => suspect.step),
        "step that raised": [raised],
        "nearest steps": nearestFirst(session, raised),
      };
      results.push({ step, upstream: raised !== step, rankings, ms });
    });
  }
  return results;
}

const rows = [];
for (const set of flags.set ? [flags.set] : ["development", "held-out"]) {
  const results = [];
  for (const program of programsOf(set).filter(({ name }) => name === (flags.program ?? name))) {
    if (flags.python || !program.packages) results.push(...(await measure(program)));
  }
  const times = results.map(({ ms }) => ms).sort((a, b) => a - b);
  if (times.length) console.log(`${set}: probing took a median of ${Math.round(times[times.length >> 1])} ms`);
  for (const [faults, some] of [
    ["all", results],
    ["upstream", results.filter(({ upstream }) => upstream)],
  ]) {
    for (const method of Object.keys(results[0]?.rankings ?? {})) {
      const within = (count) =>
        some.filter(({ step, rankings }) => rankings[method].slice(0, count).includes(step)).length;
      rows.push({ set, faults, method, of: some.length, first: within(1), "top three": within(3) });
    }
  }
}
console.table(rows);
