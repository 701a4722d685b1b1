// How the store grows with edits, and the graph's time with steps.
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { here, STEPGRAPH, withContenders } from "./contenders.mjs";
import { checkOutputs, figure, median, sum, target } from "./measure.mjs";

const EDITS = 50;

function megabytesIn(folder) {
  const entries = fs.readdirSync(folder, { recursive: true }).map((name) => fs.lstatSync(path.join(folder, name)));
  return sum(entries.filter((entry) => entry.isFile()).map(({ size }) => size)) / 1e6;
}

/** Each edit makes 1 MB of new data, and makes 20 MB again as they were. One more copy of those misses the target. */
export function store(context) {
  const [changed, same] = [125_000, 2_500_000];
  const seed = (n) => ({ id: "seed", source: `seed = ${n}` });
  const steps = [
    { id: "load", source: `import numpy as np\nraw = np.random.default_rng(0).random(${same})` },
    seed(0),
    { id: "scale", source: "scaled = raw * (2 if seed >= 0 else 1)" },
    { id: "draw", source: `noise = np.random.default_rng(seed).random(${changed}) + seed` },
    { id: "show", source: "print(int(noise.min()), round(scaled.mean()))" },
  ];
  return withContenders([STEPGRAPH], context, async ([ours]) => {
    await ours.open({ steps });
    await ours.close();
    const before = megabytesIn(ours.stateDir);
    await ours.open({ steps, stateDir: ours.stateDir });
    for (let n = 1; n <= EDITS; n++) {
      checkOutputs(STEPGRAPH, (await ours.edit(seed(n))).steps, [{ id: "show", stdout: `${n} 1\n` }]);
    }
    await ours.close();
    return [
      target(`Growth of a ${figure(before)} MB store in ${EDITS} edits`, {
        ours: megabytesIn(ours.stateDir) - before,
        base: (EDITS * changed * 8) / 1e6,
        against: "what changed",
        limit: 1.2,
        unit: "MB",
      }),
    ];
  });
}

/** graph.mjs checks its own results, and fails on a stack overflow. */
export async function graph({ scale, rounds }) {
  const steps = Math.max(1000, Math.round(100_000 * scale));
  const samples = [];
  for (let round = 0; round < rounds; round++) {
    const { stdout } = await promisify(execFile)(process.execPath, [here("graph.mjs"), String(steps)]);
    for (const line of stdout.trim().split("\n").slice(1)) {
      const phases = [...line.matchAll(/(\w+) (\d+) \(([\d.]+)x\)/g)];
      if (phases.length === 0) throw new Error(`Cannot read this line of graph.mjs: ${line}`);
      const shape = line.split(" ")[0];
      for (const [, phase, ms, times] of phases) samples.push({ shape, phase, ms: Number(ms), times: Number(times) });
    }
  }
  const of = (shape, phase) => {
    const own = samples.filter((sample) => sample.shape === shape && sample.phase === phase);
    return { shape, ms: median(own.map(({ ms }) => ms)), times: median(own.map(({ times }) => times)) };
  };
  const [shapes, phases] = ["shape", "phase"].map((field) => [...new Set(samples.map((sample) => sample[field]))]);
  const table = `The graph alone: ms for ${figure(steps)} steps, and as a multiple of the time for a tenth as many`;
  const cell = ({ ms, times }) => `${figure(ms)} (${figure(times)}x)`;
  return [
    ...["build", "invalidate"].map((phase) => {
      const [{ shape, ms, times }] = shapes.map((shape) => of(shape, phase)).sort((a, b) => b.times - a.times);
      const work = `The graph alone, ${figure(steps)} steps: ${phase}, steepest shape (${shape})`;
      return target(work, { ours: ms, base: ms / times, against: "a tenth as many", limit: 20 });
    }),
    ...shapes.map((shape) => ({
      table,
      cells: { Shape: shape, ...Object.fromEntries(phases.map((phase) => [phase, cell(of(shape, phase))])) },
    })),
  ];
}
