// What an edit costs in a live session, whatever the libraries, and what it takes to go back with much in memory.
import { readDocument } from "stepgraph";
import { here, IPYKERNEL, PYTHON, STEPGRAPH, withContenders } from "./contenders.mjs";
import { checkOutputs, figure, median, takeTurns, target, turns } from "./measure.mjs";
import { withPeakMemory } from "./memory.mjs";

/** The scripts in scripts/, each with the packages that it needs. */
const SCRIPTS = {
  frame: ["pandas"],
  boosting: ["lightgbm", "xgboost", "scikit-learn"],
  duckdb_etl: ["duckdb"],
  language_model: ["torch", "transformers"],
  numba_jit: ["numba"],
  optuna_study: ["optuna"],
  plotly_report: ["plotly", "pandas"],
  regression: ["statsmodels"],
  torch_training: ["torch"],
};
export const SCRIPT_PACKAGES = [...new Set(Object.values(SCRIPTS).flat())];

/** Those that the interpreter can run, of the ones given with `--scripts`. */
const runnable = (names, { versions, scripts = names }) =>
  names.filter((name) => scripts.includes(name) && SCRIPTS[name].every((needed) => versions[needed]));

async function stepsOf(name, { scale }) {
  const { steps } = await readDocument(here(`scripts/${name}.py`));
  const scaled = (source) =>
    source.replace(/\b(2_500_000|600)\b/, (count) => Math.ceil(count.replaceAll("_", "") * scale));
  return steps.map(({ id, source }) => ({ id, source: scaled(source) }));
}

/** Edits a step in each round, and has plain Python run the `must` steps again. Gives the medians. */
function timeEdits(steps, must, change, context) {
  return withContenders([STEPGRAPH, PYTHON], context, async ([ours, plain]) => {
    checkOutputs(STEPGRAPH, (await ours.open({ steps })).steps, (await plain.open({ steps })).steps);
    const rounds = [];
    for (let round = 0; round < context.rounds; round++) {
      const again = must.map((id) => steps.find((step) => step.id === id));
      again[0] = { ...again[0], source: change(again[0].source, round) };
      const [got, wanted] = [await ours.edit(again[0]), await plain.append(again)];
      checkOutputs(STEPGRAPH, got.steps, wanted.steps);
      rounds.push({ ms: got.ms, ownMs: wanted.ms, executed: got.executed.length });
    }
    const [ms, ownMs] = [median(rounds.map((one) => one.ms)), median(rounds.map((one) => one.ownMs))];
    return { ms, ownMs, executed: Math.max(...rounds.map((one) => one.executed)) };
  });
}

export async function edits(context) {
  const rows = [];
  const row = (work, { ms, executed }, must, allowanceMs) => {
    const made = target(`${work} (${executed} executed)`, {
      ours: ms,
      base: allowanceMs,
      against: "allowance",
      limit: 1,
    });
    rows.push(executed > must ? { ...made, cells: { ...made.cells, Holds: "**no**" } } : made);
  };
  for (const name of runnable(Object.keys(SCRIPTS), context)) {
    const steps = await stepsOf(name, context);
    const timed = await timeEdits(steps, [steps.at(-1).id], (source, round) => `${source}\nprint(${round})`, context);
    row(`Edit the last step of \`${name}.py\``, timed, 1, 1.1 * timed.ownMs + 50);
  }
  for (const name of runnable(["frame"], context)) {
    const must = ["feature2", "feature3", "peek"];
    const change = (source, round) => source.replace("+ 1", `+ ${round + 2}`);
    const timed = await timeEdits(await stepsOf(name, context), must, change, context);
    row(
      `Edit a small step beside a ${figure(400 * context.scale)} MB frame`,
      timed,
      must.length,
      2 * timed.ownMs + 100,
    );
  }
  return rows;
}

/** Each side's median time and peak memory, with a new process in each round. */
async function sideBySide(context, play) {
  const rounds = [];
  for (let round = 0; round < context.rounds; round++) {
    await withContenders([STEPGRAPH, PYTHON], context, async (both) => {
      const answers = {};
      for (const contender of turns(both, round)) answers[contender.name] = await play(contender);
      checkOutputs(STEPGRAPH, answers[STEPGRAPH].steps, answers[PYTHON].steps);
      rounds.push(answers);
    });
  }
  return (field) => {
    const [ours, base] = [STEPGRAPH, PYTHON].map((name) => median(rounds.map((answers) => answers[name][field])));
    return Number.isNaN(ours) ? {} : { ours, base };
  };
}

export async function first(context) {
  const rows = [];
  const limits = { torch_training: 1.05, numba_jit: 1.2 };
  for (const name of runnable(Object.keys(limits), context)) {
    const steps = await stepsOf(name, context);
    const of = await sideBySide(context, (one) => withPeakMemory(one.pid, () => one.open({ steps })));
    rows.push(target(`First run of \`${name}.py\``, { ...of("ms"), against: PYTHON, limit: limits[name] }));
    if (name !== "torch_training") continue;
    rows.push(target("Its kernel's peak memory", { ...of("kernelMb"), against: PYTHON, limit: 1.5, unit: "MB" }));
  }
  return rows;
}

function hugeArray({ scale }) {
  const length = Math.round(250_000_000 * scale);
  return { size: `${figure((length * 8) / 1e9)} GB`, source: `import numpy as np\nbig = np.arange(${length})` };
}

export function back(context) {
  const { size, source } = hugeArray(context);
  // A generator cannot be saved, so only a checkpoint spares the step that makes it.
  const make = { id: "make", source: `${source}\nnumbers = (n for n in range(9))` };
  const take = (n) => ({ id: "take", source: `print(next(numbers) + ${n})` });
  return withContenders([STEPGRAPH, IPYKERNEL], context, async ([ours, jupyter]) => {
    await ours.open({ steps: [make, take(-1)] });
    await jupyter.open({ steps: jupyter.stepsOf("x = 0") });
    const players = {
      async edit(round) {
        const { ms, steps, executed } = await ours.edit(take(round));
        checkOutputs(STEPGRAPH, steps, [{ id: "take", stdout: `${round}\n` }]);
        if (executed.length > 1) throw new Error(`Going back executed ${executed.join(", ")}.`);
        return ms;
      },
      async peek(round) {
        const { ms, steps } = await ours.peek(`big[${round}] += 1\nprint(big[${round}])`);
        checkOutputs(STEPGRAPH, steps, [{ id: "peek", stdout: `${round + 1}\n` }]);
        return ms;
      },
      trivial: async (round) => (await jupyter.append(jupyter.stepsOf(`x = ${round}`))).ms,
    };
    const [edit, peek, base] = await takeTurns(Object.values(players), context.rounds, (play, round) => play(round));
    const against = { base, against: "a trivial step in ipykernel", limit: 10 };
    return [
      target(`Go back to a checkpoint, with ${size} live`, { ours: edit, ...against }),
      target(`\`peek\`, with ${size} live`, { ours: peek, ...against }),
    ];
  });
}

export function restore(context) {
  const { size, source } = hugeArray(context);
  const look = (n) => ({ id: "look", source: `print(big[${n}])` });
  return withContenders([STEPGRAPH, PYTHON], context, async ([ours, plain]) => {
    const make = { id: "make", source };
    await ours.open({ steps: [make] });
    await plain.open({ steps: [{ id: "save", source: `${source}\nnp.save("big.npy", big)` }] });
    for (const contender of [ours, plain]) await contender.close();
    const [samples, { stateDir }] = [{ [STEPGRAPH]: [], [PYTHON]: [] }, ours];
    for (let round = 0; round < context.rounds; round++) {
      for (const one of turns([ours, plain], round)) {
        const load = { id: "load", source: 'import numpy as np\nbig = np.load("big.npy")' };
        const steps = [one === ours ? make : load, look(round)];
        const answer = await withPeakMemory(one.pid, () => one.open({ steps, stateDir }));
        checkOutputs(one.name, answer.steps, [{ id: "look", stdout: `${round}\n` }]);
        if (answer.executed?.includes("make")) throw new Error("The array was made again, and not restored.");
        samples[one.name].push(answer);
        await one.close();
      }
    }
    const of = (field) => {
      const [ours, base] = [STEPGRAPH, PYTHON].map((name) => median(samples[name].map((answer) => answer[field])));
      return { ours, base, against: "`np.load`" };
    };
    return [
      target(`Restore a ${size} array in a new process`, { ...of("ms"), limit: 1.5 }),
      target("Its kernel's peak memory", { ...of("kernelMb"), limit: 1.2, unit: "MB" }),
    ];
  });
}
