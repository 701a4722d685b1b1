// Replays a code agent's logged turns through `run_step`, and beside that in one plain Python namespace.
//
//   node benchmarks/trajectories.mjs FOLDER --python EXE [--count 200] [--skip 0] [--json FILE]
//
// FOLDER holds results.jsonl files in the format of MINT (github.com/xingyaoww/mint-bench, data/outputs), at any
// depth. Both replays run inside bubblewrap. It exits 1 if a turn that works in the plain namespace does not work here.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { parseArgs } from "node:util";
import { Session } from "stepgraph";
import { stepTools } from "stepgraph/agent";

const TURN_SECONDS = 5;
/** Their turns call tools that only the benchmark's own environment has. */
const NEEDS_TOOLS = /alfworld|hotpotqa/;

const PLAIN = `
import contextlib, io, json, signal, sys
def expire(*_):
    raise TimeoutError
signal.signal(signal.SIGALRM, expire)
space, results = {"__name__": "__main__"}, []
for source in json.load(sys.stdin):
    out, error = io.StringIO(), None
    signal.alarm(${TURN_SECONDS})
    try:
        with contextlib.redirect_stdout(out):
            exec(source, space)
    except BaseException as raised:
        error = type(raised).__name__
    signal.alarm(0)
    results.append({"error": error, "stdout": out.getvalue()[:100_000]})
print(json.dumps(results))
`;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    python: { type: "string" },
    count: { type: "string", default: "200" },
    skip: { type: "string", default: "0" },
    json: { type: "string" },
  },
});
const [folder] = positionals;
if (!folder || !flags.python) {
  console.error("Usage: node benchmarks/trajectories.mjs FOLDER --python EXE [--count N] [--skip N] [--json FILE]");
  process.exit(2);
}
const kernel = { python: flags.python, sandbox: "required", memoryMb: 2000 };

/** Those with several turns of code, of which one before the last failed in the log. In a fixed, shuffled order. */
function readTrajectories() {
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith("results.jsonl"));
  const found = new Map();
  for (const file of files.filter((name) => !NEEDS_TOOLS.test(name)).sort()) {
    for (const [at, line] of readFileSync(path.join(folder, file), "utf8").split("\n").entries()) {
      const history = line.trim() ? JSON.parse(line).state.history : [];
      const turns = history.flatMap(({ role, content }, index) => {
        const blocks = role === "assistant" ? [...content.matchAll(/<execute>(.*?)<\/execute>/gs)] : [];
        const source = blocks.map(([, code]) => code.trim()).join("\n");
        return source ? { source, failed: /Error\b/.test(history[index + 1]?.content ?? "") } : [];
      });
      const sources = turns.map(({ source }) => source);
      const key = createHash("sha256").update(JSON.stringify(sources)).digest("hex");
      if (turns.slice(0, -1).some(({ failed }) => failed)) found.set(key, { name: `${file}:${at + 1}`, sources });
    }
  }
  return [...found.keys()].sort().map((key) => found.get(key));
}

/** The session only lends its sandbox. Nothing if the interpreter died. */
async function replayPlain(sandbox, sources) {
  const [script, input] = [PLAIN, JSON.stringify(sources)].map((text) => JSON.stringify(text));
  const run = `subprocess.run([sys.executable, "-c", ${script}], input=${input}, capture_output=True, text=True)`;
  const { stdout } = await sandbox.peek(`import subprocess, sys\nprint(${run}.stdout)`, { timeoutMs: 60_000 });
  const last = stdout.trim().split("\n").at(-1);
  return last?.startsWith("[{") ? JSON.parse(last) : undefined;
}

async function replaySteps(sources) {
  const session = await Session.open({ ...kernel, timeoutMs: 2 * TURN_SECONDS * 1000 });
  const runStep = stepTools(session).find(({ name }) => name === "run_step");
  const results = [];
  try {
    for (const source of sources) {
      const { isError, text, value } = await runStep.run({ source });
      results.push({ isError, text, stdout: isError ? undefined : session.getStep(value.id).stdout });
    }
  } finally {
    await session.close();
  }
  return results;
}

const all = readTrajectories();
const chosen = all.slice(Number(flags.skip), Number(flags.skip) + Number(flags.count));
const totals = {
  trajectories: 0,
  turns: 0,
  plainWorks: 0,
  afterFailure: 0,
  kept: 0,
  lost: 0,
  otherOutput: 0,
  unusable: 0,
};
const sizes = { failureChars: 0, diagnosisChars: 0 };
const differences = [];
const sandbox = await Session.open(kernel);
for (const { name, sources } of chosen) {
  const plain = await replayPlain(sandbox, sources);
  if (!plain) {
    totals.unusable++;
    continue;
  }
  const ours = await replaySteps(sources);
  totals.trajectories++;
  for (const [at, { isError, text, stdout }] of ours.entries()) {
    totals.turns++;
    if (isError) sizes.failureChars += text.length;
    if (isError) sizes.diagnosisChars += /^Diagnosis:.*/ms.exec(text)?.[0].length ?? 0;
    if (plain[at].error) continue;
    totals.plainWorks++;
    if (plain.slice(0, at).some(({ error }) => error)) totals.afterFailure++;
    if (text.includes("Kept from the failed step")) totals.kept++;
    const kind = isError ? "lost" : stdout.slice(0, 100_000) === plain[at].stdout ? undefined : "otherOutput";
    if (!kind) continue;
    totals[kind]++;
    console.log(`${kind}: ${name}, turn ${at + 1}`);
    differences.push({ kind, name, turn: at + 1, sources, text, plain: plain[at].stdout });
  }
}
await sandbox.close();

console.log(`${totals.trajectories} of ${all.length} trajectories, with ${totals.turns} turns`);
if (totals.unusable) console.log(`${totals.unusable} more killed the plain interpreter, and are left out`);
console.log(`${totals.plainWorks} turns work in a plain namespace, ${totals.afterFailure} of them after a failure`);
console.log(`${totals.kept} of those needed statements of a failed step`);
console.log(`${totals.lost} are refused or fail through run_step, and ${totals.otherOutput} print something else`);
console.log(`Diagnoses are ${sizes.diagnosisChars} of the ${sizes.failureChars} characters of replies to failures`);
if (flags.json) writeFileSync(flags.json, JSON.stringify({ ...totals, ...sizes, differences }, null, 2));
process.exitCode = totals.lost ? 1 : 0;
