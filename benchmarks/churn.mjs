// The pipeline in churn.py, as steps that can be edited.
import fs from "node:fs";
import path from "node:path";
import { readDocument } from "stepgraph";
import { here } from "./contenders.mjs";

/** The steps with one piece of text replaced in one of them. */
export function edited(steps, { id, from, to }) {
  const step = steps.find((candidate) => candidate.id === id);
  if (!step?.source.includes(from)) throw new Error(`Step ${id} of churn.py does not contain ${from}.`);
  return steps.map((other) => (other === step ? { id, source: step.source.replace(from, to) } : other));
}

export async function churnSteps(scale) {
  const { steps } = await readDocument(here("churn.py"));
  // Below this there are too few customers to fit the models on.
  const to = `SCALE = ${Math.max(scale, 0.005)}`;
  const definitions = steps.map(({ id, source }) => ({ id, source }));
  return edited(definitions, { id: "settings", from: "SCALE = 1.0", to });
}

/** Writes the steps as a script in `folder`, and gives its path. */
export function writeScript(folder, steps) {
  const file = path.join(folder, "churn.py");
  fs.writeFileSync(file, steps.map(({ id, source }) => `# %% ${id}\n${source}\n`).join("\n"));
  return file;
}
