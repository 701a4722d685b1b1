// The main thread of a Node kernel's process. It runs no step, so it can always hear the host.
import { constants } from "node:os";
import { SHARE_ENV, Worker } from "node:worker_threads";
import { ifPresent } from "../../src/base/paths.js";
import type { Death } from "../death.js";
import { FrameReader, GREETING } from "../frames.js";
import { descendants } from "./descendants.js";
import { Flag, type NodeSettings, SIGINT, tryBreak } from "./shared.js";
import { writeBytes, writeFrame } from "./socket.js";

/** On the default stack, deep recursion in WebAssembly is fatal instead of a RecursionError. */
const STACK_MB = 256;
const MEMORY_CHECK_MS = 25;

const settings = JSON.parse(process.argv[2] ?? "") as NodeSettings;
const flags = new Int32Array(new SharedArrayBuffer(4 * Flag.count));

/** `process.exit` would wait for a Worker that is blocked in a read. */
function end(death?: Death): void {
  try {
    if (death && Atomics.load(flags, Flag.writing) === 0) writeFrame("died", death);
  } finally {
    for (const pid of descendants()) ifPresent(() => process.kill(pid, "SIGKILL"));
    process.kill(process.platform === "win32" ? process.pid : 0, "SIGKILL");
  }
}

writeBytes(Buffer.from(GREETING));
const worker = new Worker(settings.worker, {
  workerData: flags,
  // The tracer's control path, if there is one.
  argv: process.argv.slice(3),
  env: SHARE_ENV,
  // Left unread, or Node would call back into streams that the kernel has replaced.
  stdout: true,
  stderr: true,
  resourceLimits: { stackSizeMb: STACK_MB, maxOldGenerationSizeMb: settings.heapMb },
});
worker.on("error", (error: NodeJS.ErrnoException) =>
  end({ outOfMemory: error?.code === "ERR_WORKER_OUT_OF_MEMORY", detail: String(error).slice(0, 2000) }),
);
worker.on("exit", (status) => end({ status }));
worker.on("message", (folder: string) => {
  let answer = 1;
  try {
    process.chdir(folder);
  } catch (error) {
    answer = (error as NodeJS.ErrnoException).errno ?? -constants.errno.EACCES;
  }
  Atomics.store(flags, Flag.chdir, answer);
  Atomics.notify(flags, Flag.chdir);
});

const { residentMb } = settings;
if (residentMb) {
  setInterval(() => {
    if (process.memoryUsage.rss() > residentMb * 2 ** 20) end({ outOfMemory: true });
  }, MEMORY_CHECK_MS);
}

// Interrupts are all that the host sends here.
const interrupts = new FrameReader();
process.stdin.on("data", (chunk: Buffer) => {
  for (const { body: step } of interrupts.push(chunk)) {
    if (Atomics.load(flags, Flag.running) !== step) continue;
    Atomics.store(flags, Flag.interrupt, SIGINT);
    Atomics.notify(flags, Flag.interrupt);
    worker.postMessage(null);
    tryBreak(flags);
  }
});
process.stdin.on("error", () => end());
process.stdin.on("close", () => end());
