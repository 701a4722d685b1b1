import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/environment.js";
import { serve } from "./support.js";

const BAD = [400, "BAD_ARGUMENT"];

test("every route needs the token, this server's name and no foreign origin", async (context) => {
  const api = await serve(context, { allowedHosts: ["*.sandbox.test"] });
  const { host, port } = new URL(api.url);
  for (const route of ["/sessions", "/mcp", "/openapi.json"]) {
    for (const authorization of ["", "Bearer wrong"]) {
      expect(await api.refusal("GET", route, undefined, { authorization })).toEqual([401, "UNAUTHORIZED"]);
    }
    const foreign: Record<string, string>[] = [
      ...["other.test", "localhost.other.test", "other.test@localhost", "notsandbox.test"].map((name) => ({
        host: name,
      })),
      ...["http://other.test", "null", "http://localhost:1"].map((origin) => ({ origin })),
    ];
    for (const headers of foreign)
      expect(await api.refusal("GET", route, undefined, headers)).toEqual([403, "FORBIDDEN"]);
  }
  await api.ok("GET", "/sessions", undefined, { origin: `http://${host}` });
  await api.ok("GET", "/sessions", undefined, { host: `localhost:${port}` });
  await api.ok("GET", "/sessions", undefined, { host: "a.sandbox.test", origin: "https://a.sandbox.test" });
});

test("a client chooses no interpreter, sandbox, path or command, and no longer time limit", async (context) => {
  const api = await serve(context, { session: { timeoutMs: 200 } });
  const choices = {
    python: "sh",
    sandbox: "off",
    workspace: "/",
    stateDir: "/",
    launcher: ["env"],
    allowNetwork: true,
  };
  for (const [name, value] of Object.entries(choices)) {
    expect(await api.refusal("POST", "/sessions", { [name]: value })).toEqual(BAD);
  }
  for (const id of ["..", "..%2Fx", "Upper"]) expect(await api.refusal("PUT", `/sessions/${id}`)).toEqual(BAD);
  const session = await api.session({ loop: "while True: pass" }, { timeoutMs: 1e9 });
  expect(await api.refusal("POST", `${session}/diagnosis`, { feedback: { command: ["true"] } })).toEqual(BAD);
  await api.ok("POST", `${session}/run`);
  expect((await api.ok("GET", `${session}/steps/loop`)).error.type).toBe("TimeoutError");
});

test("files go in and out of the workspace, and no name or link leads elsewhere", async (context) => {
  const api = await serve(context);
  const outside = tempFolder();
  const secret = path.join(outside, "secret.txt");
  writeFileSync(secret, "private");
  const session = await api.session({
    links: `import os\nos.symlink("${outside}", "folder")\nos.symlink("${secret}", "link")\nos.mkfifo("pipe")`,
    copy: "open('out.txt', 'w').write(open('in/é 1.txt').read().upper())",
  });
  const input = `${session}/files/in/${encodeURIComponent("é 1.txt")}`;
  await api.ok("PUT", input, Buffer.from("one"));
  expect((await api.ok("POST", `${session}/run`)).ok).toBe(true);
  expect((await api.ok("GET", `${session}/files`)).files).toEqual([
    { path: "out.txt", bytes: 3 },
    { path: "in/é 1.txt", bytes: 3 },
  ]);
  await api.ok("PUT", input, Buffer.from("three"));
  expect((await api.ok("POST", `${session}/run`)).executed).toEqual(["copy"]);
  expect(await api.ok("GET", `${session}/files/out.txt`)).toBe("THREE");

  for (const name of ["../state/state.db", "..%2Fx", encodeURIComponent(secret), "folder/secret.txt", "in", "a%00"]) {
    for (const method of ["GET", "PUT", "DELETE"]) {
      expect(await api.refusal(method, `${session}/files/${name}`), `${method} ${name}`).toEqual(BAD);
    }
  }
  for (const name of ["link", "pipe"]) expect(await api.refusal("GET", `${session}/files/${name}`)).toEqual(BAD);
  expect(await api.refusal("GET", `${session}/files/none`)).toEqual([404, "UNKNOWN_FILE"]);
  await api.ok("PUT", `${session}/files/link`, Buffer.from("replaced"));
  expect([readdirSync(outside), readFileSync(secret, "utf8")]).toEqual([["secret.txt"], "private"]);
});

test("a step sees no other session, even if the state folder lies in one that it may read", async (context) => {
  const parent = tempFolder();
  const api = await serve(context, { stateDir: path.join(parent, "state"), session: { readable: [parent] } });
  await api.ok("PUT", `${await api.session()}/files/theirs.txt`, Buffer.from("private"));
  const session = await api.session({
    look: `import os\nopen('mine.txt', 'w').close()\nseen = [name for _, _, names in os.walk("${parent}") for name in names]`,
  });
  await api.ok("POST", `${session}/run`);
  expect(await api.get(session, "seen")).toEqual(["mine.txt"]);
});

test("sizes, sessions and rates are refused at their limits, and nothing is lost", async (context) => {
  const api = await serve(context, { limits: { sessions: 1, requestBytes: 5000, fileBytes: 10 } });
  const session = await api.session();
  expect(await api.refusal("POST", "/sessions")).toEqual([429, "TOO_MANY"]);
  expect(await api.refusal("POST", `${session}/fork`)).toEqual([429, "TOO_MANY"]);
  expect(await api.refusal("POST", `${session}/steps`, { id: "a", source: "#".repeat(5000) })).toEqual([413, "LIMIT"]);
  const deep = Buffer.from(`{"value":${"[".repeat(2000)}${"]".repeat(2000)}}`);
  expect(await api.refusal("PUT", `${session}/inputs/x`, deep)).toEqual([413, "LIMIT"]);
  await api.ok("PUT", `${session}/files/a`, Buffer.from("small"));
  for (const headers of [{}, { "transfer-encoding": "chunked" }] as Record<string, string>[]) {
    expect(await api.refusal("PUT", `${session}/files/a`, Buffer.alloc(1 << 20), headers)).toEqual([413, "LIMIT"]);
  }
  expect(await api.ok("GET", `${session}/files/a`)).toBe("small");
  expect(readdirSync(path.join(api.stateDir, "server.uploads"))).toEqual([]);

  const slow = await serve(context, { limits: { requestsPerSecond: 1 } });
  const answers = await Promise.all(Array.from({ length: 20 }, () => slow.refusal("GET", "/sessions")));
  expect(answers).toContainEqual([429, "RATE_LIMIT"]);
});
