// The programs with seeded faults that the diagnosis is fitted to and measured on. All are model-written.
import { readdirSync, readFileSync } from "node:fs";
import { applyPatch, Session } from "stepgraph";

/** Each file has a program's `steps`, and its `faults` as [step, text to find, replacement]. */
export function programsOf(set) {
  const folder = new URL(`faults/${set}/`, import.meta.url);
  return readdirSync(folder).map((file) => {
    const { language, packages, steps: sources, faults } = JSON.parse(readFileSync(new URL(file, folder), "utf8"));
    const name = file.replace(/\.json$/, "");
    const steps = Object.entries(sources).map(([id, source]) => ({ id, source }));
    return {
      name,
      language,
      packages,
      steps,
      faults: faults.map(([step, find, replace]) => ({
        name: `${name}/${step}: ${JSON.stringify(find)} to ${JSON.stringify(replace)}`,
        step,
        steps: applyPatch(steps, { edits: [{ op: "replace-text", step, find, replace }] }),
      })),
    };
  });
}

export const sessionFor = ({ language }, python) =>
  Session.open({ ...(language === "python" ? { python } : { runtime: "javascript" }), timeoutMs: 20_000 });
