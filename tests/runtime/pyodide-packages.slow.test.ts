import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { strToU8, zipSync } from "fflate";
import { expect, onTestFinished, test } from "vitest";
import { entriesOf } from "../../src/base/paths.js";
import { need } from "../support/environment.js";
import { bareKernel, folderWith, run, withoutBubblewrap } from "./support.js";

const { info } = createRequire(import.meta.url)("pyodide/pyodide-lock.json");

interface Package {
  readonly archive: Uint8Array;
  readonly depends?: string[];
  readonly sha256?: string;
  readonly absent?: boolean;
}

/** Different at each call, so that no earlier run has cached it. */
const wheel = (name: string, source: string) =>
  zipSync({
    [`${name}/__init__.py`]: strToU8(`${source}\n# ${Math.random()}`),
    [`${name}-1.5.dist-info/METADATA`]: strToU8(`Name: ${name}\nVersion: 1.5\n`),
  });

/** A mirror on the loopback. Without packages it has no list of its own either. */
async function startMirror(packages: Record<string, Package> = {}) {
  const files = new Map<string, Uint8Array | string>();
  const listed = Object.entries(packages).map(([name, { archive, depends = [], sha256, absent }]) => {
    if (!absent) files.set(`/${name}.whl`, archive);
    const checksum = sha256 ?? createHash("sha256").update(archive).digest("hex");
    return [name, { name, file_name: `${name}.whl`, sha256: checksum, install_dir: "site", imports: [name], depends }];
  });
  if (listed.length) files.set("/pyodide-lock.json", JSON.stringify({ info, packages: Object.fromEntries(listed) }));
  const asked: string[] = [];
  // Lists are cached by the mirror's address, and an earlier mirror may have had this port.
  const folder = `/${randomUUID()}`;
  const server = createServer((request, response) => {
    const url = request.url?.startsWith(folder) ? request.url.slice(folder.length) : "";
    if (url.endsWith(".whl")) asked.push(url);
    response.writeHead(files.has(url) ? 200 : 404, { connection: "close" }).end(files.get(url));
  }).listen(0, "127.0.0.1");
  const stop = () => void server.close();
  onTestFinished(stop);
  await once(server, "listening");
  const packageBaseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}${folder}`;
  return { options: { runtime: "pyodide", sandbox: "auto", packageBaseUrl } as const, asked, stop };
}

test("a package comes with its dependencies, once, and from the cache when the server is gone", async () => {
  const mirror = await startMirror({
    top: { archive: wheel("top", "from base_lib import value"), depends: ["Base-Lib"] },
    base_lib: { archive: wheel("base_lib", "value = 7") },
    indirect: { archive: wheel("indirect", "value = 8") },
    shadowed: { archive: wheel("shadowed", "value = 'package'") },
  });
  const workspace = folderWith({ "shadowed.py": "value = 'workspace'", "local.py": "from indirect import value" });
  const code = `channel.ensure_packages(["top", "shadowed", "local", "json"])
import importlib.metadata
version = importlib.metadata.version("top")
import top, local, shadowed
result = [version, top.value, local.value, shadowed.value]`;
  const expected = { error: undefined, result: ["1.5", 7, 8, "workspace"] };
  const kernel = await bareKernel({ ...mirror.options, workspace });
  expect(await run(kernel, code)).toMatchObject(expected);
  expect(await run(kernel, code)).toMatchObject(expected);
  expect(mirror.asked.sort()).toEqual(["/base_lib.whl", "/indirect.whl", "/top.whl"]);

  mirror.stop();
  expect(await run(await bareKernel({ ...mirror.options, workspace }), code)).toMatchObject(expected);
});

test("a package that a library needs is loaded, and one that it probes for while loading is not", async () => {
  // A zone that is always three hours ahead, in version 1 of the format.
  const zone = Buffer.alloc(54);
  zone.write("TZif");
  zone.writeUInt32BE(1, 36);
  zone.writeUInt32BE(4, 40);
  zone.writeInt32BE(3 * 3600, 44);
  zone.write("+03", 50);
  const tzdata = zipSync({
    "tzdata/__init__.py": strToU8(`# ${Math.random()}`),
    "tzdata/zoneinfo/__init__.py": strToU8(""),
    "tzdata/zoneinfo/Ahead": zone,
  });
  const library = "import undeclared\ntry:\n    import optional\nexcept ImportError:\n    optional = None";
  const mirror = await startMirror({
    tzdata: { archive: tzdata },
    library: { archive: wheel("library", library) },
    undeclared: { archive: wheel("undeclared", "") },
    optional: { archive: wheel("optional", "") },
  });
  const code = "import library, zoneinfo\nresult = [str(zoneinfo.ZoneInfo('Ahead').utcoffset(None)), library.optional]";
  expect(await run(await bareKernel(mirror.options), code)).toMatchObject({
    error: undefined,
    result: ["3:00:00", null],
  });
  expect(mirror.asked).toEqual(["/library.whl", "/undeclared.whl", "/tzdata.whl"]);
});

test("an import that cannot be served says why, and points to --python", async () => {
  const mirror = await startMirror({
    altered: { archive: wheel("altered", ""), sha256: "0".repeat(64) },
    gone: { archive: wheel("gone", ""), absent: true },
    needy: { archive: wheel("needy", ""), depends: ["gone"] },
  });
  const kernel = await bareKernel(mirror.options);
  const causes = { altered: "wrong checksum", needy: "gone.whl: HTTP 404", unknown: "Pyodide has no such package" };
  for (const [name, cause] of Object.entries(causes)) {
    const { error } = await run(kernel, `channel.ensure_packages(["${name}"])\nimport ${name}`);
    expect(error).toMatch(new RegExp(`^ModuleNotFoundError: No module named '${name}'.*${cause}.*--python`));
  }
  expect(await run(kernel, "import importlib.util as u; result = u.find_spec('gone') is None")).toMatchObject({
    result: true,
  });
});

test("a mirror without a list of its own is asked for the files that Pyodide lists", async () => {
  const mirror = await startMirror();
  const { error } = await run(await bareKernel(mirror.options), "import zfpy");
  expect(error).toContain("HTTP 404");
  expect(mirror.asked).toContainEqual(expect.stringMatching(/^\/zfpy-.*wasm32\.whl$/));
});

test.for(["as it is", "without bubblewrap"])("a compiled wheel loads, on this machine %s", async (machine, context) => {
  const [file] = entriesOf(process.env.STEPGRAPH_TEST_WHEELS ?? "", /^xxhash-.*wasm32\.whl$/);
  need(context, file !== undefined, "a wheel of xxhash for Pyodide in the folder STEPGRAPH_TEST_WHEELS");
  if (machine !== "as it is") withoutBubblewrap();
  const mirror = await startMirror({ xxhash: { archive: readFileSync(path.resolve(file!)) } });
  const code = "import xxhash; result = xxhash.xxh64(b'').hexdigest()";
  expect(await run(await bareKernel(mirror.options), code)).toMatchObject({
    error: undefined,
    result: "ef46db3751d8e999",
  });
});
