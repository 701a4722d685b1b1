// Starts a Pyodide kernel, from a memory snapshot once one is cached.
import { readdirSync, realpathSync } from "node:fs";
import { StepgraphError } from "../../src/base/errors.js";
import { cacheKey, isCached, readCached, writeCached } from "../cache.js";
import { Connection } from "../connection.js";
import { FIXED_PYTHON_ENV } from "../environment.js";
import type { Kernel, KernelOptions, SandboxLevel } from "../kernel.js";
import { spawnNode } from "../node/start.js";
import { BOOT_MODULE, digestOf, type PythonSources } from "../python-sources.js";
import { hiddenPaths, safeToShow } from "../sandbox/mounts.js";
import { PackageSource, pyodideVersion } from "./packages.js";
import type { PyodideBoot } from "./worker.js";

const SNAPSHOTS_KEPT = 12;
const LEAST_MEMORY_MB = 64;

/** Top-level folders that are Pyodide's own, even when it is not confined. */
const OWN_FOLDERS = ["dev", "lib", "proc", "usr"];

/** The starts that are making a snapshot. Others wait for it, which costs far less than each making its own. */
const coldStarts = new Map<string, Promise<void>>();

function hostFolders(): string[] {
  if (process.platform === "win32") return [];
  const entries = readdirSync("/", { withFileTypes: true });
  return entries
    .filter((entry) => entry.isDirectory() && !OWN_FOLDERS.includes(entry.name))
    .map(({ name }) => `/${name}`);
}

function preparation(sources: PythonSources): string {
  const data = JSON.stringify(JSON.stringify(sources));
  const program = [
    "import json",
    `sources = json.loads(${data})`,
    `exec(sources["${BOOT_MODULE}"]["text"], boot := {})`,
    `boot["install"](sources)`,
    "from stepgraph_kernel.process.pyodide_worker import prepare",
    "prepare()",
  ];
  return `exec(${JSON.stringify(program.join("\n"))}, {})`;
}

export async function startPyodide(
  options: KernelOptions,
  sandbox: SandboxLevel,
  sources: PythonSources,
): Promise<Kernel> {
  const { memoryMb } = options;
  if (memoryMb !== undefined && memoryMb < LEAST_MEMORY_MB) {
    throw new StepgraphError(
      "BAD_ARGUMENT",
      `Pyodide needs a memoryMb of at least ${LEAST_MEMORY_MB}, not ${memoryMb}.`,
    );
  }
  // The C library reads the time zone once, before the snapshot.
  const zone = options.env.TZ ?? [0, 6].map((month) => new Date(2025, month).getTimezoneOffset());
  // A snapshot holds what Pyodide found out about the JavaScript engine, and fails on another.
  const cacheName = `snapshots/${cacheKey(pyodideVersion(), process.version, zone, digestOf(sources))}`;
  if (coldStarts.has(cacheName)) await coldStarts.get(cacheName);
  const starting = launch(options, sandbox, sources, cacheName);
  if (!isCached(cacheName)) {
    const forget = () => void coldStarts.delete(cacheName);
    coldStarts.set(cacheName, starting.then(forget, forget));
  }
  return starting;
}

async function launch(
  options: KernelOptions,
  sandbox: SandboxLevel,
  sources: PythonSources,
  cacheName: string,
): Promise<Kernel> {
  const { workspace, memoryMb } = options;
  const confined = sandbox !== "none";
  const shown = [workspace, ...safeToShow(options.readable, workspace), ...(confined ? [] : ["/"])];
  const mounts = Object.fromEntries(
    shown.flatMap((file) => (file === "/" ? hostFolders() : file)).map((file) => [file, realpathSync(file)]),
  );
  const child = spawnNode("pyodide", options, sandbox);
  const packages = new PackageSource(options.packageBaseUrl);
  const fetchPackages = packages.fetch.bind(packages);
  const kernel = new Connection(child, { name: "Pyodide", sandbox, memoryMb, fetchPackages });
  const booting = readCached(cacheName).then((snapshot) => {
    const boot: PyodideBoot = {
      prepare: snapshot ? undefined : preparation(sources),
      workspace,
      mounts,
      hidden: confined ? hiddenPaths(options) : [],
      env: { ...options.env, ...FIXED_PYTHON_ENV },
    };
    child.send("boot", boot, snapshot ? [snapshot] : []);
  });
  const [made] = await Promise.all([kernel.ready, booting]);
  if (made) await writeCached(cacheName, made, SNAPSHOTS_KEPT);
  return kernel;
}
