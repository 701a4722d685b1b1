// Fits the weights of the diagnosis's clues to the development faults, and writes src/patcher/weights.ts.
//   npm run build && node scripts/fit-diagnosis.mjs PYTHON      (with numpy and pandas; a few minutes)
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { programsOf, sessionFor } from "../benchmarks/faults.mjs";
import { gather, stepFailure } from "../dist/src/patcher/diagnose.js";
import { programOf } from "../dist/src/patcher/program.js";
import { Protection } from "../dist/src/patcher/protection.js";
import { candidates, familyOf, GIVEN } from "../dist/src/patcher/rank.js";

/** How strongly weights are drawn to 0. One that holds for a single family of failures is drawn harder. */
const PENALTY = { all: 2, family: 8 };
/** The faults of short programs are few, and plain enough that each should come first. */
const COUNTS = { development: 1, short: 6 };
const SMALLEST = 0.15;
const ROUNDS = 400;

/** For each fault, its candidates: what their given clues add up to, and the strengths of the rest. */
async function examples(set, python) {
  const found = [];
  for (const seeded of programsOf(set)) {
    const session = await sessionFor(seeded, python);
    for (const { name, step, steps } of seeded.faults) {
      await session.setSteps(steps);
      await session.run();
      const program = programOf(session);
      const failure = stepFailure(program);
      if (!failure) throw new Error(`${name} makes no step fail`);
      const { evidence, clues } = await gather(program, failure);
      // The session has seen the other faults, and its history of edits would give this one away.
      const fair = clues.filter(({ kind }) => kind !== "edited");
      const all = candidates(evidence, fair, new Protection(program.steps, program.language, []));
      const rows = all.map((candidate) => ({
        isAtFault: candidate.step === step,
        given: candidate.clues.reduce((sum, { kind, strength }) => sum + (GIVEN[kind] ?? 0) * strength, 0),
        terms: candidate.clues
          .filter(({ kind }) => !(kind in GIVEN))
          .flatMap(({ kind, strength }) => ["all", familyOf(failure.kind)].map((of) => [`${kind} ${of}`, strength])),
      }));
      if (rows.some(({ isAtFault }) => isAtFault)) found.push(rows);
    }
    await session.close();
  }
  return found;
}

/** The weights that make the steps at fault likeliest, when a step's chance is the softmax of its sum. By Adagrad. */
function solve(faults, keys) {
  const state = new Map(keys.map((key) => [key, { weight: 0, slope: 0, squares: 1e-9 }]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [key, one] of state) one.slope = one.weight * (key.endsWith(" all") ? PENALTY.all : PENALTY.family);
    for (const rows of faults) {
      const odds = rows.map(({ given, terms }) =>
        Math.exp(terms.reduce((sum, [key, strength]) => sum + (state.get(key)?.weight ?? 0) * strength, given)),
      );
      const total = odds.reduce((a, b) => a + b);
      for (const [at, { terms, isAtFault }] of rows.entries()) {
        const excess = odds[at] / total - Number(isAtFault);
        for (const [key, strength] of terms) if (state.has(key)) state.get(key).slope += excess * strength;
      }
    }
    for (const one of state.values()) {
      one.squares += one.slope ** 2;
      one.weight -= (0.5 * one.slope) / Math.sqrt(one.squares);
    }
  }
  return [...state].map(([key, { weight }]) => [key, weight]);
}

const [python] = process.argv.slice(2);
if (!python) throw new Error("Name a Python that has numpy and pandas.");
const faults = [];
for (const [set, count] of Object.entries(COUNTS))
  faults.push(...(await examples(set, python)).flatMap((rows) => Array(count).fill(rows)));
const keys = [...new Set(faults.flat().flatMap(({ terms }) => terms.map(([key]) => key)))].sort();
const kept = solve(faults, keys).flatMap(([key, weight]) => (Math.abs(weight) >= SMALLEST ? [key] : []));
const table = {};
for (const [key, weight] of solve(faults, kept)) {
  const [kind, family] = key.split(" ");
  table[kind] = { ...table[kind], [family]: Math.round(weight * 100) / 100 };
}
const file = fileURLToPath(new URL("../src/patcher/weights.ts", import.meta.url));
writeFileSync(
  file,
  `// Written by scripts/fit-diagnosis.mjs. Run it again after changing a clue.

/** What a clue of strength 1 adds to the log of a step's odds: in \`all\` failures, and beside that in one family of them. */
export const FITTED: Readonly<Record<string, Readonly<Record<string, number>>>> = {
${Object.entries(table)
  .map(([kind, weights]) => `${JSON.stringify(kind)}: ${JSON.stringify(weights)},`)
  .join("\n")}
};
`,
);
execFileSync("npx", ["biome", "format", "--write", file]);
console.log(`Fitted ${kept.length} weights to ${new Set(faults).size} faults.`);
