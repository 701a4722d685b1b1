import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { until } from "../cli/support.js";
import { type Api, serve, TOKEN } from "./support.js";

async function connect(api: Api, path: string, options?: ConstructorParameters<typeof Client>[1]) {
  const requestInit = { headers: { authorization: `Bearer ${TOKEN}` } };
  const transport = new StreamableHTTPClientTransport(new URL(path, api.url), { requestInit });
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(transport);
  onTestFinished(() => client.close());
  const run = async (source: string, signal?: AbortSignal) =>
    JSON.stringify((await client.callTool({ name: "run_step", arguments: { source } }, { signal })).content);
  return { client, transport, run };
}

test("each client gets a session of its own, which ends when it says so", async (context) => {
  const api = await serve(context);
  const [one, other] = [
    await connect(api, "/mcp"),
    await connect(api, "/mcp", { versionNegotiation: { mode: "auto" } }),
  ];
  expect((await one.client.listTools()).tools.map(({ name }) => name)).toContain("edit_step");
  await one.run("x = 6");
  expect(await one.run("print(x * 7)")).toContain("42");
  expect(await other.run("print(x * 7)")).toContain("NameError");

  const id = one.transport.sessionId as string;
  expect(await api.get(`/sessions/${id}`, "x")).toBe(6);
  await one.transport.terminateSession();
  expect(await api.ok("GET", "/sessions")).toMatchObject([{ id: other.transport.sessionId }]);
  const ping = { jsonrpc: "2.0", id: 1, method: "ping" };
  expect(await api.refusal("POST", "/mcp", ping, { "mcp-session-id": id })).toEqual([404, "UNKNOWN_SESSION"]);
});

test("a client of revision 2026-07-28 names its session in the URL", async (context) => {
  const api = await serve(context);
  const modern = { versionNegotiation: { mode: { pin: "2026-07-28" } } } as const;
  await (await connect(api, "/mcp?session=mine", modern)).run("x = 6");
  expect(await (await connect(api, "/mcp?session=mine", modern)).run("print(x * 7)")).toContain("42");
  await expect(connect(api, "/mcp", modern)).rejects.toThrow();
});

test("a cancelled call is taken back", async (context) => {
  const api = await serve(context);
  const { run, transport } = await connect(api, "/mcp");
  const [session, controller] = [`/sessions/${transport.sessionId}`, new AbortController()];
  const call = run("while True: pass", controller.signal).catch(() => "cancelled");
  await until(() => api.ok("GET", `${session}/steps`)).toMatchObject([{ status: "executing" }]);
  controller.abort();
  expect(await call).toBe("cancelled");
  await until(() => api.ok("GET", `${session}/steps`)).toEqual([]);
});

test("at the limit of sessions, an old one that was never used gives way", async (context) => {
  const api = await serve(context, { limits: { sessions: 2 } });
  const [used] = [await connect(api, "/mcp"), await connect(api, "/mcp")];
  await used.run("x = 1");
  await expect(connect(api, "/mcp")).rejects.toThrow("--max-sessions");
  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 2 * 3_600_000);
  const late = await connect(api, "/mcp").finally(() => clock.mockRestore());
  expect(await api.ok("GET", "/sessions")).toMatchObject(
    [used, late].map(({ transport }) => ({ id: transport.sessionId })),
  );
});
