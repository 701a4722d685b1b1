// Runs the benchmarks, and prints their tables as Markdown. docs/benchmarks.md gives the method.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { client } from "./client.mjs";
import { IPYKERNEL, PYTHON, STEPGRAPH, withContenders } from "./contenders.mjs";
import { crowd, imports } from "./files.mjs";
import { graph, store } from "./growth.mjs";
import { history } from "./history.mjs";
import { back, edits, first, restore, SCRIPT_PACKAGES } from "./live.mjs";
import { markdown } from "./measure.mjs";
import { pipeline } from "./pipeline.mjs";
import { append, cpu, mutate, peek, start } from "./steps.mjs";

const RIVALS = [IPYKERNEL, "ipyflow", "marimo"];
const DATA_PACKAGES = ["numpy", "pandas", "scikit-learn"];
const BENCHMARKS = {
  start: { run: start, rounds: 5 },
  append: { run: append, rounds: 5 },
  client: { run: client, rounds: 5, needs: [IPYKERNEL] },
  cpu: { run: cpu, rounds: 5 },
  peek: { run: peek, rounds: 5, needs: ["numpy"] },
  mutate: { run: mutate, rounds: 5, needs: ["numpy"] },
  // Sizes do not vary from run to run.
  store: { run: store, needs: ["numpy"] },
  edits: { run: edits, rounds: 7 },
  first: { run: first, rounds: 5 },
  back: { run: back, rounds: 15, needs: ["numpy", IPYKERNEL] },
  restore: { run: restore, rounds: 5, needs: ["numpy"] },
  pipeline: { run: pipeline, rounds: 4, needs: DATA_PACKAGES },
  history: { run: history, rounds: 1, needs: DATA_PACKAGES },
  crowd: { run: crowd, rounds: 21 },
  imports: { run: imports, rounds: 9, needs: DATA_PACKAGES },
  graph: { run: graph, rounds: 1 },
};

const USAGE = `Usage: npm run bench -- [--python EXE] [--only NAME[,NAME]] [--scripts NAME[,NAME]] [--rounds N] [--scale FRACTION]
Benchmarks: ${Object.keys(BENCHMARKS).join(", ")}`;

const DESCRIBE_PYTHON = `
import importlib.metadata as metadata, json, platform, sys
versions = {name: found.version for name in sys.argv[1:] for found in [*metadata.distributions(name=name), *metadata.distributions(name=name + "-cpu")]}
print(json.dumps({"python": sys.executable, "versions": {"CPython": platform.python_version(), **versions}}))`;

function readSettings() {
  const text = { type: "string" };
  const options = { python: text, only: text, scripts: text, rounds: text, scale: text, help: { type: "boolean" } };
  const { values } = parseArgs({ options });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  const names = values.only?.split(",") ?? Object.keys(BENCHMARKS);
  const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
  if (unknown !== undefined) throw new Error(`There is no benchmark "${unknown}".`);
  if (!/^[1-9]\d*$/.test(values.rounds ?? "1")) throw new Error("--rounds takes a whole number above 0.");
  const scale = Number(values.scale ?? 1);
  if (!(scale >= 0.001 && scale <= 1)) throw new Error("--scale takes a number from 0.001 to 1.");
  const found = execFileSync(values.python ?? "python3", [
    "-c",
    DESCRIBE_PYTHON,
    ...DATA_PACKAGES,
    ...SCRIPT_PACKAGES,
    ...RIVALS,
  ]);
  return {
    names,
    scale,
    scripts: values.scripts?.split(","),
    rounds: values.rounds && Number(values.rounds),
    ...JSON.parse(found),
  };
}

function describeMachine({ versions, scale }, sandbox, load) {
  const software = Object.entries({ Node: process.versions.node, ...versions }).map((entry) => entry.join(" "));
  const absent = RIVALS.filter((name) => !versions[name]);
  return [
    `- Hardware: ${os.cpus()[0]?.model.trim()}, ${os.availableParallelism()} cores, ` +
      `${Math.round(os.totalmem() / 2 ** 30)} GiB; ${os.type()} on ${os.arch()}. Load at the start: ${load.toFixed(1)}.`,
    `- Versions: ${software.join(", ")}.${absent.length ? ` Not installed: ${absent.join(", ")}.` : ""}`,
    `- Sandbox: ${sandbox}.`,
    ...(scale < 1 ? [`- **At ${scale} of the full size: the targets are not meant for this.**`] : []),
  ].join("\n");
}

async function runAll(settings, scratch) {
  const [load] = os.loadavg();
  const contenders = [STEPGRAPH, PYTHON, ...RIVALS.filter((name) => settings.versions[name])];
  const context = { ...settings, scratch, contenders };
  const { sandbox } = await withContenders([STEPGRAPH], context, ([ours]) => ours.open({ steps: [] }));
  const [rows, notes, done] = [[], [], []];
  for (const name of settings.names) {
    const { run, rounds: byDefault, needs = [] } = BENCHMARKS[name];
    const missing = needs.filter((needed) => !settings.versions[needed]);
    if (missing.length > 0) {
      notes.push(`- Skipped \`${name}\`: it needs ${missing.join(", ")}.`);
      continue;
    }
    const rounds = byDefault ? (settings.rounds ?? byDefault) : 1;
    const began = performance.now();
    process.stderr.write(`${name} ... `);
    try {
      rows.push(...(await run({ ...context, rounds })));
      done.push(`${name} ${rounds}`);
      console.error(`${Math.round((performance.now() - began) / 1000)} s`);
    } catch (error) {
      // The other benchmarks' figures are still worth having.
      console.error(`failed\n${error.message}`);
      notes.push(`- **\`${name}\` failed.**`);
      process.exitCode = 1;
    }
  }
  if (done.length > 0) notes.unshift(`- Rounds: ${done.join(", ")}.`);
  console.log([describeMachine(settings, sandbox, load), ...notes, "", markdown(rows)].join("\n"));
}

let settings;
try {
  settings = readSettings();
} catch (error) {
  console.error(`${error.message}\n${USAGE}`);
  process.exit(2);
}
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "stepgraph-bench-"));
// Ctrl-C reaches the drivers too. Their folders can hold gigabytes.
process.on("SIGINT", () => process.exit(130));
process.on("exit", () => fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
await runAll(settings, scratch);
