import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, request as forward, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { call, setUp, toolNames } from "../agent/support.js";
import { tempFolder } from "../support/environment.js";

const reference = (name: string) => path.resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const command = process.execPath;
const chat = { preset: "chat" } as const;

test("the reference filesystem server, from an mcpServers file with an allow-list", async () => {
  const folder = tempFolder();
  const [config, file] = [path.join(folder, "mcp.json"), path.join(folder, "a.txt")];
  vi.stubEnv("TEST_MCP_ROOT", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  const root = ["$", "{TEST_MCP_ROOT}"].join("");
  const fs = { command, args: [reference("filesystem"), root], allowedTools: ["write_file", "read_text_file"] };
  const off = { command: "no-such-program", disabled: true };
  writeFileSync(config, JSON.stringify({ mcpServers: { fs: { ...fs, needsApproval: ["write_file"] }, off } }));
  const script = [
    call("fs_write_file", { path: file, content: "héllo" }),
    call("fs_read_text_file", { path: file }),
    call("fs_read_text_file", { path: path.join(folder, "missing.txt") }),
    "Done.",
  ];
  const { agent, request, told } = await setUp(script, { ...chat, mcpServers: config });
  const { id, approvals } = await agent.run("Write.");
  agent.approve(approvals[0]!.id);
  const report = await agent.resume(id);
  expect(toolNames(request(0)).sort()).toEqual(["fs_read_text_file", "fs_write_file"]);
  expect(report.toolCalls.map(({ status }) => status)).toEqual(["ok", "ok", "error"]);
  expect([told(2), readFileSync(file, "utf8")]).toEqual(["héllo", "héllo"]);
});

test("the reference everything server over stdio: images, a step's call, a timeout and no keys", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-must-not-leak");
  onTestFinished(() => void vi.unstubAllEnvs());
  const all = { command, args: [reference("everything")], env: { GIVEN: "yes" }, timeoutMs: 12_000 };
  const script = [
    call("all_get_tiny_image"),
    call("all_get_env"),
    call("run_step", { source: "print(all_get_sum(20, b=22))" }),
    call("all_trigger_long_running_operation", { duration: 100, steps: 1 }),
    "Done.",
  ];
  const { agent, request, told } = await setUp(script, { mcpServers: { all } }, { acceptsImages: true });
  await agent.run("Try them.");
  expect(request(1).text).toContain("data:image/png;base64,");
  expect([told(2).includes("GIVEN"), told(2).includes("must-not-leak")]).toEqual([true, false]);
  expect(told(3)).toContain("is 42");
  expect(told(4)).toMatch(/timed out/i);
});

test("a tool that reports progress may work for longer than the time limit", async () => {
  const all = { command, args: [reference("everything")], timeoutMs: 5000 };
  const script = [call("all_trigger_long_running_operation", { duration: 5.5, steps: 20 }), "Done."];
  const { agent, told } = await setUp(script, { ...chat, mcpServers: { all } });
  await agent.run("Wait.");
  expect(told(1)).toContain("completed");
});

async function listen(server: ReturnType<typeof createServer>): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

test.for([
  ["streamableHttp", "/mcp"],
  ["sse", "/sse"],
] as const)("the reference everything server over %s, with headers", async ([mode, route]) => {
  // Given a path for its port, the server listens on a socket file and is not open to the network.
  const socketPath = path.join(tempFolder(), "socket");
  const child = spawn(command, [reference("everything"), mode], { env: { PORT: socketPath } });
  onTestFinished(() => void child.kill("SIGKILL"));
  await new Promise((resolve) => child.stderr.on("data", (text) => String(text).includes(socketPath) && resolve(0)));
  const seen: (IncomingHttpHeaders & { method?: string })[] = [];
  const port = await listen(
    createServer((incoming, response) => {
      const { method, headers, url } = incoming;
      seen.push({ ...headers, method });
      const onward = forward({ socketPath, method, headers, path: url }, (reply) => {
        response.writeHead(reply.statusCode!, reply.headers).flushHeaders();
        reply.on("error", () => response.destroy()).pipe(response);
      });
      incoming.pipe(onward.on("error", () => response.destroy()));
    }),
  );

  const all = { url: `http://127.0.0.1:${port}${route}`, headers: { authorization: "Bearer t" } };
  const { agent, told } = await setUp([call("all_echo", { message: "hi" }), "Done."], { ...chat, mcpServers: { all } });
  expect(seen).toEqual([]);
  await agent.run("Echo.");
  await agent.close();
  expect(told(1)).toBe("Echo: hi");
  expect(new Set(seen.map((headers) => headers.authorization))).toEqual(new Set(["Bearer t"]));
  expect(seen.some(({ method }) => method === "DELETE")).toBe(mode !== "sse");
});

test("a server of the newer era gets names that fit, is restarted after a crash and ends on close", async () => {
  const my = { command, args: [path.resolve("tests/tools/fixtures/mcp-server.mjs")] };
  const script = [call("my_process_id"), call("my_crash"), call("my_process_id"), "Done."];
  const { agent, request, told } = await setUp(script, { ...chat, mcpServers: { my } });
  const report = await agent.run("Go.");
  await agent.close();
  expect(toolNames(request(0)).filter((name) => /^\w{1,64}$/.test(name))).toHaveLength(3);
  expect(report.toolCalls.map(({ status }) => status)).toEqual(["ok", "error", "ok"]);
  expect(told(3)).not.toBe(told(1));
  expect(() => process.kill(Number(told(3)), 0)).toThrow(/ESRCH/);
});

test("a server that cannot be used is named, with what it printed", async () => {
  const broken = { command, args: ["-e", "console.error('no token given'); process.exit(1)"] };
  const { agent } = await setUp([], { ...chat, mcpServers: { broken } });
  await expect(agent.run("Go.")).rejects.toThrow(/"broken".*no token given/s);
  expect(() => agent.with({ mcpServers: { empty: {} } })).toThrow(/either `command` or `url`/);

  const silent = { url: `http://127.0.0.1:${await listen(createServer(() => {}))}/sse`, timeoutMs: 100 };
  await using waiting = agent.with({ mcpServers: { silent } });
  await expect(waiting.run("Go.")).rejects.toMatchObject({ code: "MCP_UNAVAILABLE" });
});
