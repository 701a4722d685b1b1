// How often the patcher finds, and mends without a model, faults that others wrote. docs/patcher.md gives the method.
//   node benchmarks/diagnosis.mjs --python EXE [--quixbugs DIR] [--notebooks DIR]
//     [--probe SECONDS] [--only REGEXP] [--verbose]
// The code runs under bubblewrap, without a network, in a copy of its folder.
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { diagnose, openDocument, Patcher, Session } from "stepgraph";
import { oldNotebooks, quixBugs } from "./faults/sets.mjs";

const names = ["python", "quixbugs", "notebooks", "probe", "only"];
const { values: flags } = parseArgs({
  options: { ...Object.fromEntries(names.map((name) => [name, { type: "string" }])), verbose: { type: "boolean" } },
});

const sets = {};
for (const layout of flags.quixbugs ? ["verdicts", "outputs"] : [])
  sets[`QuixBugs, ${layout}`] = quixBugs(flags.quixbugs, layout);
for (const set of flags.notebooks ? ["tuning", "held out"] : [])
  sets[`old notebooks, ${set}`] = await oldNotebooks(flags.notebooks, set);
if (!flags.python || !Object.keys(sets).length) throw new Error("Give --python, and --quixbugs or --notebooks.");

/** The rank of the code at fault by each method, 0 for none, and what the rules did. Nothing if it fails elsewhere. */
async function measure(session, { steps, atFault, failsAt }) {
  await session.setSteps(steps);
  const [raised] = (await session.run({ stopOnFailure: true })).failed;
  if (raised === undefined || raised !== (failsAt ?? raised)) return undefined;
  const rankIn = (ids) => ids.findIndex((id) => atFault.includes(id)) + 1;
  const rankBy = ({ suspects }) => rankIn(suspects.map(({ step, file }) => file ?? step));
  const diagnosis = await diagnose(session);
  const ranks = {
    diagnose: rankBy(diagnosis),
    ...(flags.probe && { "with probing": rankBy(await diagnose(session, { probeMs: flags.probe * 1000 })) }),
    "step that raised": rankIn([raised]),
    "deepest frame in a step": rankIn([diagnosis.failure.error.frames.at(-1)?.step ?? raised]),
  };
  const repair = failsAt === undefined ? undefined : await new Patcher().repair(session);
  const diffs = repair?.attempts.map(({ outcome, diff }) => `${outcome}:\n${diff}`) ?? [];
  const helped = repair?.attempts.some(({ outcome }) => outcome === "passed" || outcome === "helped");
  return { ranks, helped, ran: repair?.ok, details: [diagnosis.text, ...diffs].join("\n") };
}

const rows = [];
for (const [set, faults] of Object.entries(sets)) {
  const results = [];
  for (const fault of faults.filter(({ name }) => new RegExp(flags.only ?? "").test(`${set}: ${name}`))) {
    const workspace = mkdtempSync(path.join(tmpdir(), "stepgraph-fault-"));
    if (fault.workspace) cpSync(fault.workspace, workspace, { recursive: true, dereference: true });
    const options = { python: flags.python, sandbox: "required", workspace, ...fault.options };
    const notebook = fault.notebook && (await openDocument(path.join(workspace, fault.notebook), options));
    const session = notebook?.session ?? (await Session.open(options));
    try {
      const result = await measure(session, fault);
      if (!result) console.error(`${fault.name} is left out, since it does not fail where it should.`);
      else results.push(result);
      if (result && flags.verbose)
        console.error(`== ${fault.name}: ${JSON.stringify(result.ranks)}\n${result.details}`);
    } finally {
      await session.close();
      rmSync(workspace, { recursive: true, force: true });
    }
  }
  const count = (test) => results.filter(test).length;
  for (const method of Object.keys(results[0]?.ranks ?? {})) {
    const within = (most) => count(({ ranks }) => ranks[method] >= 1 && ranks[method] <= most);
    rows.push({ set, method, of: results.length, first: within(1), "top three": within(3) });
  }
  if (results[0]?.helped !== undefined)
    console.log(
      `${set}: the rules got ${count(({ helped }) => helped)} of ${results.length} past the first failure, and made the whole cell run in ${count(({ ran }) => ran)}.`,
    );
}
console.table(rows);
