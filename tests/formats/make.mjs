// Makes the fixtures of one release: node tests/formats/make.mjs BUILT_CHECKOUT PYTHON [NAME...]
import assert from "node:assert/strict";
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { pack, unpack } from "./archive.mjs";
import { calling, orderFlow, shopAgent } from "./hosts.mjs";
import { FILES, notebook, SESSIONS } from "./programs.mjs";

const [release, python, ...names] = process.argv.slice(2);
const load = (entry) => import(path.resolve(release, "dist/src", entry, "index.js"));
const library = Object.assign({}, ...(await Promise.all(["", "agent", "models", "workflow"].map(load))));
const { Agent, ScriptedModel, Session } = library;

/** The host dies here as in a crash, with its databases open. */
const die = () => process.kill(process.pid, "SIGKILL");
const placesIn = (folder) => ({ workspace: path.join(folder, "work"), stateDir: path.join(folder, "state") });
const openIn = (folder, { runtime }) =>
  Session.open({ ...placesIn(folder), runtime, ...(runtime === "cpython" && { python }) });

async function session(folder, program) {
  const { workspace } = placesIn(folder);
  fs.mkdirSync(workspace);
  for (const [name, text] of Object.entries(FILES)) fs.writeFileSync(path.join(workspace, name), text);
  const session = await openIn(folder, program);
  await session.set("rate", 2);
  if (program.firstTotal) {
    await session.addStep("total", program.firstTotal);
    await session.addStep("removed", "gone = 1");
    await session.run();
  }
  await session.setSteps(program.steps);
  await session.run();
  if (!program.hang) return session.close();
  session.on((event) => event.type === "output" && event.text.includes("hanging") && die());
  await session.addStep("hang", program.hang);
  await session.run({ retryFailed: false });
}

async function agent(folder) {
  const model = new ScriptedModel([
    calling("run_step", { id: "unit", source: "unit = price('tea')" }),
    calling("run_step", { id: "bill", source: "bill = unit\nprint(bill)" }),
    calling("edit_step", {
      id: "bill",
      source: "bill = unit * 2\nopen('bill.txt', 'w').write(str(bill))\nprint(bill)",
    }),
    calling("remember", { text: "Ada drinks oolong." }),
    "The bill is 42.",
    calling("run_step", { id: "owed", source: "owed = price('cake') * 100" }),
    calling("refund", { cents: 2100 }),
    calling("run_step", { id: "note", source: "note = 'closing'" }),
    calling("notify", { text: "We close at six." }),
  ]);
  const called = (name) => name === "notify" && die();
  const agent = shopAgent(library, { model, called, python, stateDir: placesIn(folder).stateDir });
  await agent.run("What do two teas cost?", { id: "completed", conversation: "ada" });
  await agent.run("Refund my cake.", { id: "waiting", conversation: "bob" });
  await agent.run("Tell everyone.", { id: "killed", conversation: "eve" });
}

async function workflow(folder) {
  const writer = new Agent({ preset: "chat", model: new ScriptedModel(() => "a fine order") });
  const ran = (name, data, { runId }) => {
    if (runId === "failed" && data === "a fine order!") throw new Error("not yet");
    if (runId === "killed" && name === "polish") die();
  };
  const flow = orderFlow(library, { stateDir: placesIn(folder).stateDir, writer, ran });
  const stopped = (id) => flow.run(id, { id }).then(assert.fail, (error) => error.report);
  flow.approve((await stopped("completed")).approvals[0].id);
  await flow.resume("completed");
  for (const id of ["waiting", "failed", "killed"]) await stopped(id);
}

function document(folder) {
  fs.writeFileSync(path.join(folder, "report.ipynb"), notebook("print('first')"));
  const command = [path.resolve(release, "dist/src/cli/main.js"), "run", "report.ipynb", "--python", python];
  execFileSync(process.execPath, command, { cwd: folder, env: { PATH: "/usr/bin:/bin" } });
}

/** What the release itself shows when it opens the fixture, and what the later steps then print. */
async function reopened(files, program) {
  const folder = fs.mkdtempSync(path.join(tmpdir(), "stepgraph-fixture-"));
  unpack(files, folder);
  const session = await openIn(folder, program);
  const steps = session.steps();
  const history = Object.fromEntries(
    [...steps.map(({ id }) => id), ...(program.firstTotal ? ["removed"] : [])].map((id) => [id, session.history(id)]),
  );
  if (program.hang) await session.undo();
  for (const { id, source } of program.later) await session.addStep(id, source);
  const { executed, reasons } = await session.run({ retryFailed: false });
  const ids = program.later.map(({ id }) => id);
  assert.deepEqual(executed, ids, JSON.stringify(reasons));
  for (const id of ids) assert.equal(session.getStep(id).error, undefined);
  const printed = Object.fromEntries(ids.map((id) => [id, session.getStep(id).stdout]));
  await session.close();
  fs.rmSync(folder, { recursive: true });
  return { steps, history, printed };
}

/** The versions that saved values depend on. */
function madeWith({ runtime = "cpython", packages = [] } = {}) {
  if (runtime === "javascript") return { node: process.version };
  if (runtime === "pyodide") return {};
  const versions = path.join(import.meta.dirname, "versions.py");
  return JSON.parse(execFileSync(python, [versions, ...packages], { encoding: "utf8" }));
}

/** Libraries look at the interpreter's folders and those above. The tests fill in the folders of their own. */
function withoutPrefixes(text) {
  const ask = (name) => execFileSync(python, ["-c", `import sys; print(sys.${name}, end="")`], { encoding: "utf8" });
  const [base, prefix] = [ask("base_prefix"), ask("prefix")];
  return text
    .replace(/(?<=outside:)[^\\]+/g, (file) => (prefix.startsWith(`${file}/`) ? prefix : file))
    .replaceAll(base, "@BASE_PREFIX@")
    .replaceAll(prefix, "@PREFIX@");
}

const makers = { agent, workflow, notebook: document };
if (process.send) {
  const [name, folder] = names;
  await (makers[name] ?? session)(folder, SESSIONS[name]);
  process.exit();
}
const { version } = JSON.parse(fs.readFileSync(path.join(release, "package.json"), "utf8"));
fs.mkdirSync(path.join(import.meta.dirname, version), { recursive: true });
for (const name of names.length ? names : [...Object.keys(SESSIONS), ...Object.keys(makers)]) {
  const folder = fs.mkdtempSync(path.join(tmpdir(), "stepgraph-fixture-"));
  const [status] = await once(fork(import.meta.filename, [release, python, name, folder]), "exit");
  assert.ok(!status, `${name} could not be made`);
  const files = pack(folder);
  const program = SESSIONS[name];
  const fixture = { madeWith: madeWith(program), ...(program && (await reopened(files, program))), files };
  fs.writeFileSync(
    path.join(import.meta.dirname, version, `${name}.json`),
    withoutPrefixes(`${JSON.stringify(fixture, null, 1)}\n`),
  );
  fs.rmSync(folder, { recursive: true });
}
