// Runs five steps, edits one and runs again. It needs no key and no Python.
import { Session } from "stepgraph";

const session = await Session.open();

async function run(title) {
  const { executed, reused, reasons, durationMs } = await session.run();
  console.log(`${title} (${Math.round(durationMs)} ms)`);
  for (const id of executed) console.log(`  ran ${id}: ${reasons[id].message}`);
  if (reused.length > 0) console.log(`  reused ${reused.join(", ")}`);
  console.log(`  ${session.getStep("report").stdout}`);
}

try {
  await session.addStep("seed", "import random\nrandom.seed(1)");
  await session.addStep("simulate", "waits = [sum(random.expovariate(1) for _ in range(10)) for _ in range(100_000)]");
  await session.addStep("limit", "limit = 20");
  // This changes `waits` in place, so executing it again in the live namespace could not bring the long waits back.
  await session.addStep("trim", "waits[:] = [wait for wait in waits if wait < limit]");
  await session.addStep("report", 'print(f"{len(waits)} waits, the longest {max(waits):.1f}")');
  await run("First run");

  await session.editStep("limit", "limit = 25");
  await run("After editing the limit");
} finally {
  await session.close();
}
