// Reads faults that others wrote, from folders outside the project. Each becomes { name, steps, atFault, options }.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { readDocument } from "stepgraph";

const text = (...parts) => readFileSync(path.join(...parts), "utf8");
const stems = (folder) =>
  readdirSync(folder)
    .map((file) => path.parse(file).name)
    .sort();

/** These are slow even when they are right. */
const SLOW_CASE = /^(?:knapsack:9|levenshtein:[23])$/;

/**
 * A checkout of jkoppel/QuixBugs. Each of its 31 programs with test cases is put in one file with the next four, in
 * their corrected versions, and a last step checks all five. `layout` says how much that check gives away: `verdicts`
 * keeps a list of True and False for each program and names the one that failed, and `outputs` keeps what each returned
 * and compares it all in one bare assertion.
 */
export function quixBugs(folder, layout) {
  const names = stems(path.join(folder, "json_testcases"));
  const stepsOf = (name, version) => {
    const lines = text(folder, "json_testcases", `${name}.json`).trim().split("\n");
    const cases = lines.filter((_, at) => !SLOW_CASE.test(`${name}:${at}`));
    const call = `plain(${name}(*args))`;
    const run =
      layout === "verdicts"
        ? `${name}_ok = [${call} == plain(want) for args, want in json.loads(${name}_cases)]`
        : `${name}_got = [${call} for args, _ in json.loads(${name}_cases)]`;
    return [
      // The text after the code describes the program, and in the corrected version often holds other corrections.
      { id: `def_${name}`, source: text(folder, version, `${name}.py`).split('"""')[0].trim() },
      { id: `cases_${name}`, source: `${name}_cases = ${JSON.stringify(`[${cases}]`)}` },
      { id: `run_${name}`, source: run },
    ];
  };
  // Floats are compared to within the loosest tolerance that a test case allows.
  const setup = `import json
def plain(value):
    if isinstance(value, float): return round(value)
    if isinstance(value, (str, int, type(None))): return value
    return [plain(item) for item in value]`;
  return names.map((faulty, index) => {
    const five = [0, 1, 2, 3, 4].map((at) => names[(index + names.length + at - (index % 5)) % names.length]);
    const entries = five.map(
      (name) => `"${name}": ${layout === "verdicts" ? `${name}_ok` : `(${name}_got, ${name}_cases)`}`,
    );
    const check =
      layout === "verdicts"
        ? 'for name, oks in results.items():\n    assert all(oks), f"{name} gave a wrong answer"'
        : "assert all(got == [plain(want) for _, want in json.loads(cases)] for got, cases in results.values())";
    const steps = [
      { id: "setup", source: setup },
      ...five.flatMap((name) => stepsOf(name, name === faulty ? "python_programs" : "correct_python_programs")),
      { id: "collect", source: `results = {${entries.join(", ")}}` },
      { id: "check", source: check },
    ];
    return { name: faulty, steps, atFault: [`def_${faulty}`], options: { timeoutMs: 2000, memoryMb: 2000 } };
  });
}

/** A folder of checkouts, each named as its repository. The program ends after the cell that fails. */
export async function oldNotebooks(folder, set) {
  const labels = JSON.parse(readFileSync(new URL("old-notebooks.json", import.meta.url), "utf8"))[set];
  const faults = [];
  for (const [name, [failing, atFault = failing]] of Object.entries(labels)) {
    const file = path.join(folder, name);
    if (!existsSync(file)) continue;
    const { steps: all } = await readDocument(file, { ipython: true });
    const idOf = (cell) => all.find((step) => step.cell === cell)?.id ?? cell;
    // The cells after it stay, since a rule may go by what they use.
    const end = all.findIndex(({ cell }) => cell === failing) + 1;
    const steps = all
      .map(({ id, source }) => ({ id, source }))
      .toSpliced(end, 0, { id: "the end", source: "raise SystemExit" });
    faults.push({
      name,
      steps,
      atFault: [idOf(atFault)],
      failsAt: idOf(failing),
      workspace: path.dirname(file),
      notebook: path.basename(file),
      options: { timeoutMs: 120_000 },
    });
  }
  return faults;
}
