// A long series of edits to a small copy of the pipeline, beside restarting Python and running all after each.
import { churnSteps, edited, writeScript } from "./churn.mjs";
import { PYTHON, STEPGRAPH, withContenders } from "./contenders.mjs";
import { checkOutputs, figure, median, sum, turns } from "./measure.mjs";

const EDITS = 24;
const SIZE = 0.02;

/** A step, and what is tried in one place of it. The first is what the script has. */
const KNOBS = [
  ["overview", "round(2)", "round(1)", "round(4)"],
  ["fill", '"median"', '"mean"', '"min"'],
  ["products", "nlargest(5", "nlargest(10", "nsmallest(5"],
  ["history", "quantile(0.999)", "quantile(0.99)", "quantile(0.95)"],
  ["gaps", '"max"', '"median"', '"last"'],
  ["features", "features.median()", "features.mean()", "features.min()"],
  ["segments", "n_clusters=6", "n_clusters=4", "n_clusters=9"],
  ["baseline", "C=1.0", "C=0.1", "C=0.01"],
  ["forest", "max_depth=10", "max_depth=6", "max_depth=14"],
  ["boosting", "learning_rate=0.05", "learning_rate=0.1", "learning_rate=0.02"],
  ["anomalies", "contamination=0.01", "contamination=0.02", "contamination=0.05"],
  ["decisions", "> 0.5", "> 0.4", "> 0.65"],
];

/** The same edits on every run: a knob drawn at random gets one of its other values, which may be an earlier one. */
function editHistory() {
  let seed = 20_240_101;
  const draw = (count) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % count;
  };
  const current = KNOBS.map(() => 0);
  return Array.from({ length: EDITS }, () => {
    const knob = draw(KNOBS.length);
    const [id, ...values] = KNOBS[knob];
    const from = values[current[knob]];
    current[knob] = (current[knob] + 1 + draw(values.length - 1)) % values.length;
    return { id, from, to: values[current[knob]] };
  });
}

async function replay([ours, plain], { scale }) {
  let steps = await churnSteps(SIZE * scale);
  await ours.open({ file: writeScript(ours.workspace, steps) });
  const answers = { [STEPGRAPH]: [], [PYTHON]: [] };
  const restart = async () => {
    const answer = await plain.open({ steps });
    await plain.close();
    return { ...answer, executed: steps };
  };
  for (const [at, edit] of editHistory().entries()) {
    steps = edited(steps, edit);
    for (const contender of turns([ours, plain], at)) {
      const answer = contender === ours ? ours.edit(steps.find(({ id }) => id === edit.id)) : restart();
      answers[contender.name].push(await answer);
    }
    checkOutputs(`${STEPGRAPH} after edit ${at + 1}`, answers[STEPGRAPH][at].steps, answers[PYTHON][at].steps);
  }
  return answers;
}

export async function history(context) {
  const rounds = [];
  for (let round = 0; round < context.rounds; round++) {
    rounds.push(await withContenders([STEPGRAPH, PYTHON], context, (both) => replay(both, context)));
  }
  const row = (label, pick) => {
    const [ours, base] = [STEPGRAPH, PYTHON].map((name) => median(rounds.map((round) => sum(round[name].map(pick)))));
    const cells = { stepgraph: figure(ours), "Restart and run all": figure(base), Ratio: `${figure(ours / base)}x` };
    return { table: `A history of ${EDITS} edits`, cells: { Total: label, ...cells } };
  };
  return [
    row("Time, in ms", ({ ms }) => ms),
    // A restart pays for the imports each time, which at this size is much of a run.
    row("The same without the `imports` step", ({ ms, steps }) => ms - (steps[0].ms ?? 0)),
    row("Steps executed", ({ executed }) => executed.length),
  ];
}
