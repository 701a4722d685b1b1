// Drives stepgraph, in a process of its own so that the host's memory can be told from the harness's.
// The requests are described in ../contenders.mjs.
import { createInterface } from "node:readline";
import { openDocument, Session } from "stepgraph";

let session;

async function append(steps) {
  for (const { id, source } of steps) await session.addStep(id, source);
}

const CHANGES = {
  async open({ options, file, steps }) {
    session = file ? (await openDocument(file, options)).session : await Session.open(options);
    if (!file) await session.setSteps(steps);
  },
  append: ({ steps }) => append(steps),
  edit: ({ step }) => session.editStep(step.id, step.source),
};

async function answer(request) {
  if (request.op === "close") {
    await session.close();
    return {};
  }
  const start = performance.now();
  if (request.op === "peek") {
    const { stdout, error } = await session.peek(request.source);
    return { ms: performance.now() - start, steps: [{ id: "peek", stdout: error?.traceback ?? stdout }] };
  }
  await CHANGES[request.op](request);
  const { ok, executed, failed, blocked } = await session.run();
  const ms = performance.now() - start;
  if (!ok) {
    const why = failed.map((id) => `${id} failed: ${session.getStep(id).error.traceback}`);
    throw new Error([...why, ...blocked.map((id) => `${id} is blocked`)].join("\n"));
  }
  const asked = request.steps?.map(({ id }) => session.getStep(id)) ?? session.steps();
  return { ms, executed, sandbox: session.info.sandbox, steps: asked.map(({ id, stdout }) => ({ id, stdout })) };
}

try {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await answer(JSON.parse(line))));
  }
} finally {
  await session?.close();
  process.stdin.destroy();
}
