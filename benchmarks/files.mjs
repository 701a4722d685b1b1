// What seeing files costs: beside many files that no step uses, and while libraries are imported.
import fs from "node:fs";
import path from "node:path";
import { PYTHON, STEPGRAPH, withContenders } from "./contenders.mjs";
import { checkOutputs, figure, takeTurns, target } from "./measure.mjs";

const FILES = 100_000;
const FILES_PER_FOLDER = 100;

const STEPS = {
  child: ["import subprocess\nsubprocess.run('sort data.csv > sorted.csv', shell=True, check=True)\nprint(1)", "1\n"],
  native: [
    "import ctypes\nlibc = ctypes.CDLL(None)\nprint(libc.read(libc.open(b'sorted.csv', 0), ctypes.create_string_buffer(99), 99))",
    "4\n",
  ],
  database: ["import sqlite3\nwith sqlite3.connect('out.db') as db: db.execute('create table t (x)')\ndb.close()", ""],
  again: ["import os\nos.system('wc -l < sorted.csv')", undefined],
};

function fill(workspace, count) {
  for (let n = 0; n < count; n++) {
    const folder = path.join(workspace, "images", String(Math.floor(n / FILES_PER_FOLDER)));
    if (n % FILES_PER_FOLDER === 0) fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, `${n}.txt`), String(n));
  }
}

/** A first run, an edit of the first step and a run with no change, in a crowded folder and in an empty one. */
export function crowd(context) {
  const count = Math.ceil(FILES * context.scale);
  return withContenders([STEPGRAPH, STEPGRAPH], context, async (contenders) => {
    fill(contenders[0].workspace, count);
    const steps = Object.entries(STEPS).map(([id, [source, stdout]]) => ({ id, source, stdout }));
    const play = async (contender) => {
      for (const name of ["sorted.csv", "out.db"]) fs.rmSync(path.join(contender.workspace, name), { force: true });
      fs.writeFileSync(path.join(contender.workspace, "data.csv"), "b\na\n");
      const first = await contender.open({ steps });
      checkOutputs(contender.name, first.steps, steps.slice(0, -1));
      const edit = await contender.edit({ id: "child", source: steps[0].source.replace("sort ", "sort -r ") });
      const still = await contender.append([]);
      await contender.close();
      return first.ms + edit.ms + still.ms;
    };
    const [ours, base] = await takeTurns(contenders, context.rounds, play);
    const work = `Children and native readers beside ${figure(count)} files`;
    return [target(work, { ours, base, against: "an empty folder", limit: 1.1 })];
  });
}

export function imports(context) {
  const source = "import numpy, pandas, sklearn.ensemble, sklearn.linear_model, scipy.stats";
  return withContenders([STEPGRAPH, PYTHON], context, async (contenders) => {
    const play = (use) => async (contender) => {
      await contender.open({ steps: contender.stepsOf("pass") });
      const steps = contender.stepsOf(use ? `${source}\nprint(numpy.ones(1).size)` : source);
      const answer = await contender.append(steps);
      checkOutputs(contender.name, answer.steps, [{ id: steps[0].id, stdout: use ? "1\n" : "" }]);
      await contender.close();
      return answer.ms;
    };
    const row = async (work, use) => {
      const [ours, base] = await takeTurns(contenders, context.rounds, play(use));
      return target(work, { ours, base, against: PYTHON, limit: 1.15 });
    };
    return [
      await row("Import numpy, pandas, scikit-learn and scipy", false),
      await row("The same, and use one of them", true),
    ];
  });
}
