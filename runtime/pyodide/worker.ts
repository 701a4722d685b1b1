// The thread in which Pyodide runs. Python serves the requests itself, through a device that leads to the host.
import childProcess from "node:child_process";
import fs from "node:fs";
import { workerData } from "node:worker_threads";
import type { PyodideAPI } from "pyodide";
import { messageOf } from "../../src/base/errors.js";
import { Channel, forbidWorkersIfConfined } from "../node/channel.js";
import { Flag } from "../node/shared.js";
import { readBytes, readFrame, writeBytes } from "../node/socket.js";
import type { FileSystem } from "./emscripten.js";
import { guestPath, mountHostFiles, unpack } from "./files.js";
import { Output } from "./output.js";
import type { Delivery } from "./packages.js";

/** The body of the `boot` frame. Its part, if any, is a memory snapshot. */
export interface PyodideBoot {
  /** Python that installs and imports the kernel's modules. A snapshot has run it already. */
  readonly prepare?: string;
  readonly workspace: string;
  /** The host's files and folders that Python sees, each with its real path. */
  readonly mounts: Readonly<Record<string, string>>;
  readonly hidden: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

const WASM_PAGE_BYTES = 1 << 16;
const DEVICE_MAJOR = 200;
const COMMAND_NOT_FOUND = 127;

const flags = workerData as Int32Array;
const channel = new Channel(flags);
const output = new Output(channel);

async function load(prepare: string | undefined, snapshot: Uint8Array | undefined): Promise<PyodideAPI> {
  // Emscripten asks for these constants in a way that the permission model forbids.
  Object.assign(process, { binding: () => ({ fs: fs.constants }) });
  const { loadPyodide } = await import("pyodide");
  const pyodide = await loadPyodide({
    env: { PYTHONHASHSEED: "0", PYTHONINSPECT: "" },
    jsglobals: Object.create(null),
    _sysExecutable: "/bin/python",
    _loadSnapshot: snapshot,
    _makeSnapshot: !snapshot,
    async createPyodideModule(settings) {
      const { default: create } = await import("pyodide/pyodide.asm.mjs" as string);
      const module = await create(settings);
      // Pyodide does not make room for a snapshot whose memory had grown.
      if (snapshot) module.growMemory(snapshot.length - (snapshot.length % WASM_PAGE_BYTES));
      return module;
    },
  });
  if (prepare) pyodide.runPython(prepare);
  return pyodide;
}

/** Emscripten's `os.system` would run in the wrong folder, write past the step's output, and hang if denied. */
function routeShell(files: FileSystem): void {
  const { spawnSync } = childProcess;
  const run = (command: string) => {
    try {
      const ran = spawnSync(command, { shell: true, cwd: files.cwd(), maxBuffer: Number.POSITIVE_INFINITY });
      if (ran.error) throw ran.error;
      output.write("stdout", ran.stdout);
      output.write("stderr", ran.stderr);
      return ran;
    } catch {
      output.write("stderr", Buffer.from("This Pyodide kernel cannot start processes. Use CPython (--python).\n"));
      return { status: COMMAND_NOT_FOUND };
    }
  };
  Object.assign(childProcess, { spawnSync: run });
}

/** What stepgraph_kernel.process.pyodide_worker calls. */
function hostFunctions(pyodide: PyodideAPI, files: FileSystem) {
  return {
    set_running(running: boolean): void {
      output.endStep();
      channel.setRunning(running);
    },
    /** True if an interrupt came, which the caller must deliver. */
    wait(seconds: number): boolean {
      output.flush();
      Atomics.wait(flags, Flag.interrupt, 0, seconds * 1000);
      return Atomics.exchange(flags, Flag.interrupt, 0) !== 0;
    },
    /** Takes a list of import names and gives the failures, both as JSON. */
    install(names: string): string {
      const { body, parts } = channel.exchange("packages", JSON.parse(names));
      const { libraries, failures } = body as Delivery;
      const { sitePackages } = (pyodide as unknown as { _api: { sitePackages: string } })._api;
      for (const [index, archive] of parts.entries())
        unpack(files, archive, libraries[index] ? "/usr/lib" : sitePackages);
      return JSON.stringify(failures);
    },
  };
}

function connect(pyodide: PyodideAPI, boot: PyodideBoot): void {
  const files = pyodide.FS as unknown as FileSystem;
  const bytes = (heap: Int8Array, at: number, length: number) =>
    new Uint8Array(heap.buffer, heap.byteOffset + at, length);
  const device = files.makedev(DEVICE_MAJOR, 0);
  files.registerDevice(device, {
    read: (_, heap, at, length) => readBytes(bytes(heap, at, length)),
    write(_, heap, at, length) {
      output.flush();
      return writeBytes(bytes(heap, at, length));
    },
  });
  files.mkdev("/dev/stepgraph", device);
  mountHostFiles(files, boot.mounts, boot.hidden);
  routeShell(files);
  pyodide.setStdin({ read: () => 0 });
  pyodide.setStdout({ write: (written: Uint8Array) => output.write("stdout", written) });
  pyodide.setStderr({ write: (written: Uint8Array) => output.write("stderr", written) });
  // Python reads the slot and then clears it, which would lose an interrupt that came in between.
  const slot = {
    get 0() {
      // Python looks here all the time, and no timer can fire while it runs.
      output.flushIfDue();
      return flags[Flag.interrupt] ? Atomics.exchange(flags, Flag.interrupt, 0) : 0;
    },
    set 0(_) {},
  };
  pyodide.setInterruptBuffer(slot as unknown as Int32Array);
}

forbidWorkersIfConfined();
try {
  const { body, parts } = readFrame();
  const boot = body as PyodideBoot;
  const pyodide = await load(boot.prepare, parts[0]);
  if (boot.prepare) channel.send("cache", null, [pyodide.makeMemorySnapshot()]);
  connect(pyodide, boot);
  const settings = JSON.stringify({ workspace: guestPath(boot.workspace), env: boot.env });
  const host = hostFunctions(pyodide, pyodide.FS as unknown as FileSystem);
  pyodide.pyimport("stepgraph_kernel.process.pyodide_worker").start(host, settings);
} catch (error) {
  output.flush();
  const { status } = error as { status?: number };
  const detail = messageOf(error)
    .slice(-4000)
    .replace(/^unreachable$/, "Python aborted.");
  channel.send(
    "died",
    status === undefined ? { detail, outOfMemory: /MemoryError|out of memory/i.test(detail) } : { status },
  );
}
