// The cost of single steps, on every contender. No source rebinds a name of another step, as marimo forbids that.
import { IPYKERNEL, PYODIDE, PYTHON, STEPGRAPH, withContenders } from "./contenders.mjs";
import { checkOutputs, figure, takeTurns, target } from "./measure.mjs";

const range = (length, from = 0) => Array.from({ length }, (_, at) => from + at);
const byName = (contenders, values) => Object.fromEntries(contenders.map(({ name }, at) => [name, values[at]]));

function beside(work, times) {
  const cells = Object.entries(times).map(([name, ms]) => [name, figure(ms)]);
  return { table: "Single steps, in ms", cells: { Work: work, ...Object.fromEntries(cells) } };
}

const against = (name, times, limit, ours = STEPGRAPH) => ({
  ours: times[ours],
  base: times[name],
  against: name,
  limit,
});

/** Appends and runs one step, checks what it printed, and gives its time. */
async function timed(contender, source, stdout = "") {
  const steps = contender.stepsOf(source);
  const answer = await contender.append(steps);
  checkOutputs(contender.name, answer.steps, [{ id: steps[0].id, stdout }]);
  return answer.ms;
}

/** The samples of a round's turn. `take` gets a number that no other sample of that contender has. */
async function several(count, round, take) {
  const samples = [];
  for (const n of range(count, round * count)) samples.push(await take(n));
  return samples;
}

const begin = (contender, ...sources) => contender.open({ steps: contender.stepsOf(...sources) });

export function start(context) {
  return withContenders([...context.contenders, PYODIDE], context, async (contenders) => {
    const firstResult = async (contender) => {
      const { ms, steps } = await begin(contender, "print(6 * 7)");
      checkOutputs(contender.name, steps, [{ id: steps[0].id, stdout: "42\n" }]);
      await contender.close();
      return ms;
    };
    // Fills the caches: Pyodide's snapshot, bytecode, IPython's profile.
    await takeTurns(contenders, 1, firstResult);
    const times = byName(contenders, await takeTurns(contenders, context.rounds, firstResult));
    return [
      beside("Start to first result", times),
      target("`Session.open` to first result, CPython", against(IPYKERNEL, times, 0.5)),
      target("`Session.open` to first result, Pyodide", against(IPYKERNEL, times, 1.5, PYODIDE)),
    ];
  });
}

export function append(context) {
  const [few, many, perTurn] = [100, Math.max(200, Math.round(10_000 * context.scale)), 10];
  const trivial = (n) => (n ? `x${n} = x0 + ${n}` : "x0 = 1");
  return withContenders([...context.contenders, STEPGRAPH], context, async (all) => {
    const lengthOf = (contender) => (contender === all.at(-1) ? many : few);
    for (const contender of all) await begin(contender, ...range(lengthOf(contender) - few + 1).map(trivial));
    // The last hundred come one at a time, so that the long and the short session are equally warm.
    for (const contender of all) {
      for (const n of range(few - 1, lengthOf(contender) - few + 1)) await timed(contender, trivial(n));
    }
    const medians = await takeTurns(all, context.rounds, (contender, round) =>
      several(perTurn, round, (n) => timed(contender, trivial(lengthOf(contender) + n))),
    );
    for (const contender of all) {
      const last = lengthOf(contender) + perTurn * context.rounds - 1;
      await timed(contender, `print(x50, x${last})`, `51 ${last + 1}\n`);
    }
    const times = byName(all.slice(0, -1), medians);
    const growth = { ours: medians.at(-1), base: times[STEPGRAPH], against: `after ${few}`, limit: 1.5 };
    return [
      beside(`Append a trivial step, after ${few}`, times),
      target(`\`addStep\` + \`run\` of a trivial step, after ${few}`, against(IPYKERNEL, times, 0.5)),
      target(`The same after ${figure(many)}`, growth),
    ];
  });
}

export function cpu(context) {
  const count = Math.round(3_000_000 * context.scale);
  const total = range(count).reduce((sum, i) => sum + ((i * i) % 7), 0);
  const loop = (n) => `t${n} = 0\nfor i${n} in range(${count}):\n    t${n} += i${n} * i${n} % 7\nprint(t${n})`;
  return withContenders(context.contenders, context, async (contenders) => {
    for (const contender of contenders) await begin(contender, "print(1)");
    const play = (contender, round) => timed(contender, loop(round), `${total}\n`);
    const times = byName(contenders, await takeTurns(contenders, context.rounds, play));
    return [
      beside(`Top-level loop, ${figure(count)} turns`, times),
      target("CPU-bound step", against(PYTHON, times, 1.05)),
    ];
  });
}

function largeArray({ scale }) {
  const length = Math.round(25_000_000 * scale);
  return {
    what: `a ${figure((length * 8) / 1e6)} MB array`,
    source: `import numpy as np\nbig = np.arange(${length}, dtype=np.int64) * 2`,
    element: (n) => `${2 * n}`,
  };
}

function largeList({ scale }) {
  const length = Math.round(1_000_000 * scale);
  return {
    what: `${figure(length)} dicts`,
    source: `big = [{"id": i, "name": str(i)} for i in range(${length})]`,
    element: (n) => `{'id': ${n}, 'name': '${n}'}`,
  };
}

export async function peek(context) {
  const rows = [];
  for (const { what, source, element } of [largeArray(context), largeList(context)]) {
    await withContenders(context.contenders, context, async (contenders) => {
      for (const contender of contenders) await begin(contender, source);
      const play = (contender, round) =>
        several(2, round, (n) => timed(contender, `print(big[${n}])`, `${element(n)}\n`));
      const times = byName(contenders, await takeTurns(contenders, context.rounds, play));
      const work = `Print one element of ${what}`;
      rows.push(beside(work, times), target(work, against(IPYKERNEL, times, 3)));
    });
  }
  return rows;
}

export function mutate(context) {
  const { what, source } = largeArray(context);
  // The branch is never taken, but only the value can tell.
  const mend = "def mend(values, at):\n    if values[at] < 0:\n        values[at] = 0\n    return values[at]";
  return withContenders([STEPGRAPH, STEPGRAPH, PYTHON], context, async ([laden, bare, plain]) => {
    await begin(laden, source, mend, "small = []");
    await begin(bare, "import numpy as np", mend, "small = []");
    await begin(plain, source, "import hashlib");
    const [touch, pass] = await takeTurns([laden, plain], context.rounds, (contender, n) =>
      contender === plain
        ? timed(plain, "digest = hashlib.sha256(big).digest()")
        : timed(laden, `print(mend(big, ${n}))`, `${2 * n}\n`),
    );
    const [near, alone] = await takeTurns([laden, bare], context.rounds, (contender, round) =>
      several(10, round, (n) => timed(contender, `small.append(${n})\nprint(len(small))`, `${n + 1}\n`)),
    );
    return [
      target(`A step that may have mutated ${what}`, {
        ours: touch,
        base: pass,
        against: "one SHA-256 pass",
        limit: 1.5,
      }),
      target("A step that mutates a small list beside it", {
        ours: near,
        base: alone,
        against: "no array",
        limit: 1.5,
      }),
    ];
  });
}
