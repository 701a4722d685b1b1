// The pipeline's first run, three edits, and the command with nothing to do, beside plain Python.
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { churnSteps, edited, writeScript } from "./churn.mjs";
import { ENV, PYTHON, STEPGRAPH, withContenders } from "./contenders.mjs";
import { checkOutputs, figure, median, sum, target, turns } from "./measure.mjs";
import { withPeakMemory } from "./memory.mjs";

// `must` lists the edited step and the steps that read a value which it changes. Each edit keeps the earlier ones.
const FROM_BLEND = ["blend", "interval", "decisions", "report"];
const FROM_FEATURES = ["features", "split", "segments", "baseline", "forest", "boosting", "importance", ...FROM_BLEND];
const FROM_REVENUE = ["revenue", "monthly", "products", "history", "totals", "gaps", "shares", "labels"];
const EDITS = [
  {
    name: "Early edit: add a delivery fee to the revenue",
    id: "revenue",
    from: '(1 - orders["discount"])',
    to: '(1 - orders["discount"]) + 4.9',
    must: [...FROM_REVENUE, "anomalies", "basket", ...FROM_FEATURES],
  },
  {
    name: "Midway edit: add a feature",
    id: "features",
    from: "print(",
    to: 'features["share_of_income"] = features["spent"] / features["income"]\nprint(',
    must: FROM_FEATURES,
  },
  {
    name: "Late edit: reweigh the two models",
    id: "blend",
    from: "0.5 * forest_scores + 0.5",
    to: "0.3 * forest_scores + 0.7",
    must: FROM_BLEND,
  },
];

/** Both sides' answers, by name. */
async function inTurn(contenders, round, play) {
  const answers = {};
  for (const contender of turns(contenders, round)) answers[contender.name] = await play(contender);
  return [answers[STEPGRAPH], answers[PYTHON]];
}

function checkReport(ours, plain) {
  const [got, wanted] = [ours, plain].map(({ workspace }) => fs.readFileSync(path.join(workspace, "at_risk.csv")));
  if (!got.equals(wanted)) throw new Error("Wrong result from stepgraph: at_risk.csv differs from plain Python's.");
}

async function firstRun([ours, plain], steps, round) {
  const file = writeScript(ours.workspace, steps);
  const [got, wanted] = await inTurn([ours, plain], round, (contender) =>
    withPeakMemory(contender.pid, () => contender.open({ steps, file })),
  );
  checkOutputs(STEPGRAPH, got.steps, wanted.steps);
  checkReport(ours, plain);
  return { ours: got, plain: wanted };
}

async function applyEdit([ours, plain], steps, { id, must }, round) {
  const [got, wanted] = await inTurn([ours, plain], round, (contender) =>
    contender === ours
      ? ours.edit(steps.find((step) => step.id === id))
      : plain.append(steps.filter((step) => must.includes(step.id))),
  );
  checkOutputs(STEPGRAPH, got.steps, wanted.steps);
  checkReport(ours, plain);
  // A listed step that stepgraph rightly skipped did not have to run, and must not widen the allowance.
  const needed = wanted.steps.filter((step) => got.executed.includes(step.id));
  return { ...got, mustMs: sum(needed.map(({ ms }) => ms)), must: needed.length };
}

/** The times of the whole command, in a state that it has already seen. */
async function unchangedRuns({ workspace, stateDir }, steps, expected, { python }) {
  const manifest = import.meta.resolve("stepgraph/package.json");
  const command = fileURLToPath(new URL(JSON.parse(fs.readFileSync(new URL(manifest))).bin.stepgraph, manifest));
  const args = [command, "run", writeScript(workspace, steps), "--python", python, "--state", stateDir, "--json"];
  const run = async () => {
    const start = performance.now();
    const { stdout } = await promisify(execFile)(process.execPath, args, { env: { ...process.env, ...ENV } });
    const ms = performance.now() - start;
    const report = JSON.parse(stdout);
    checkOutputs("stepgraph run", report.steps, expected);
    return { ms, executed: report.executed };
  };
  // The command gives steps another environment than a session does, so its first run may have work to do.
  await run();
  const runs = [await run(), await run(), await run(), await run(), await run()];
  return { ms: median(runs.map(({ ms }) => ms)), executed: Math.max(...runs.map(({ executed }) => executed.length)) };
}

async function playRound(contenders, round, context) {
  const [ours, plain] = contenders;
  let steps = await churnSteps(context.scale);
  const first = await firstRun(contenders, steps, round);
  const edits = [];
  for (const edit of EDITS) {
    steps = edited(steps, edit);
    edits.push(await applyEdit(contenders, steps, edit, round));
  }
  await ours.close();
  await plain.close();
  if (round > 0) return { first, edits };
  // So far plain Python has run only the listed steps again. A fresh run shows that the lists leave nothing out.
  const fresh = await plain.open({ steps });
  checkOutputs(STEPGRAPH, edits.at(-1).steps, fresh.steps);
  checkReport(ours, plain);
  await plain.close();
  return { first, edits, unchanged: await unchangedRuns(ours, steps, fresh.steps, context) };
}

export async function pipeline(context) {
  const rounds = [];
  for (let round = 0; round < context.rounds; round++) {
    rounds.push(await withContenders([STEPGRAPH, PYTHON], context, (both) => playRound(both, round, context)));
  }
  const mid = (pick) => median(rounds.map(pick));
  const full = mid(({ first }) => first.plain.ms);
  const [{ first, unchanged }] = rounds;
  const memory = (side, field) => first[side][field] && mid((round) => round.first[side][field]);
  const hostMb = memory("ours", "hostMb");
  const edits = EDITS.map(({ name }, at) => {
    const of = (pick) => mid((round) => pick(round.edits[at]));
    const [ours, mustMs] = [of(({ ms }) => ms), of(({ mustMs }) => mustMs)];
    return [
      target(name, { ours, base: 1.05 * mustMs + 0.01 * full, against: "allowance", limit: 1 }),
      {
        table: "Edits to the pipeline",
        cells: {
          Edit: name,
          "Steps that must run": of(({ must }) => must),
          "Their time in plain Python": `${figure(mustMs)} ms`,
          "Steps executed": of(({ executed }) => executed.length),
        },
      },
    ];
  });
  return [
    target(`First run of the pipeline, ${first.plain.steps.length} steps`, {
      ours: mid((round) => round.first.ours.ms),
      base: full,
      against: PYTHON,
      limit: 1.05,
    }),
    target(`Its kernel's peak memory${hostMb ? ` (the host's: ${figure(hostMb)} MB)` : ""}`, {
      ours: memory("ours", "kernelMb"),
      base: memory("plain", "kernelMb"),
      against: PYTHON,
      limit: 1.5,
      unit: "MB",
    }),
    ...edits.flat(),
    target(`\`stepgraph run\` with nothing changed (${unchanged.executed} steps executed)`, {
      ours: unchanged.ms,
      base: full,
      against: "a full run",
      limit: 0.02,
    }),
  ];
}
