import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { fullPython, hasPackages, need, tempFolder } from "../support/environment.js";
import { serve, TOKEN } from "./support.js";

const EXAMPLES = process.env.STEPGRAPH_FUZZ_EXAMPLES ?? "12";

test("requests generated from the OpenAPI document get no 500, and answers that fit it", {
  timeout: 3_600_000,
}, async (context) => {
  need(context, hasPackages(fullPython, "schemathesis"), "schemathesis");
  const api = await serve(context, { session: { timeoutMs: 5000 }, limits: { sessions: 100_000 } });
  const session = await api.session({ a: "x = [1]\nprint(x)\nx", b: "x / 0" });
  await api.ok("POST", `${session}/run`);
  const graph = (await api.ok("POST", "/graphs", { language: "javascript" })).id;
  await api.ok("POST", `/graphs/${graph}/changes`, { kind: "addStep", id: "a", source: "let x = 1" });

  // Random ids would stop at the 404, so all but the routes that end or reshape these get real ones.
  const folder = tempFolder();
  const real = `session = "${path.basename(session)}", graph = "${graph}"`;
  const config = `
    [[operations]]
    include-operation-id-regex = "^(get(Step|History|Slice|Node|Ancestors|Descendants)?|describe|editStep|moveStep)$"
    parameters = { ${real}, "path.step" = "a", "path.name" = "x" }

    [[operations]]
    exclude-operation-id = ["deleteSession", "deleteGraph", "openSession"]
    parameters = { ${real} }`;
  writeFileSync(path.join(folder, "schemathesis.toml"), config);
  const args = [
    ...["-c", "from schemathesis.cli import schemathesis; schemathesis()", "run", `${api.url}/openapi.json`],
    ...["--header", `Authorization: Bearer ${TOKEN}`, "--seed", "1", "--max-examples", EXAMPLES, "--phases", "fuzzing"],
    ...["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance", "--mode", "all"],
    ...["--exclude-operation-id", "watchEvents", "--generation-database", "none", "--request-timeout", "120"],
  ];
  const options = { cwd: folder, maxBuffer: 1 << 26, env: { ...process.env, NO_COLOR: "1" } };
  const { code = 0, stdout, stderr } = await promisify(execFile)(fullPython, args, options).catch((error) => error);
  expect(code, stdout + stderr).toBe(0);
  expect(Number(/(\d+) generated/.exec(stdout)?.[1])).toBeGreaterThan(300);
});
