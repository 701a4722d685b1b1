import { expect, test } from "vitest";
import { until } from "../cli/support.js";
import { messagesOf, serve } from "./support.js";

const STREAM = { accept: "text/event-stream" };
const PRICES = { load: "prices = [10, 30]", rate: "rate = 2", total: "total = sum(prices) * rate" };
const FOR_EVER = "open('part.txt', 'w').close()\nwhile True: pass";

test("an edit re-runs only what is stale, and every way of looking works", async (context) => {
  const api = await serve(context);
  const session = await api.session(PRICES);
  expect((await api.ok("POST", `${session}/run`)).executed).toEqual(["load", "rate", "total"]);
  await api.ok("PATCH", `${session}/steps/rate`, { source: "rate = 3" });
  expect(await api.ok("GET", `${session}/plan`)).toMatchObject({ willRun: ["rate"], mightRun: ["total"] });
  expect((await api.ok("POST", `${session}/run`)).executed).toEqual(["rate", "total"]);
  expect(await api.get(session, "total")).toBe(120);
  expect(await api.ok("POST", `${session}/peek`, { source: "total = 0\nlen(prices)" })).toMatchObject({ repr: "2" });
  expect(await api.ok("GET", `${session}/variables/prices/summary`)).toMatchObject({ type: "list", length: 2 });
  expect(await api.ok("GET", `${session}/edges`)).toContainEqual({ from: "rate", to: "total", names: ["rate"] });
  expect(await api.ok("GET", `${session}/steps/rate/history`)).toHaveLength(2);
  expect(await api.ok("GET", `${session}/graph`)).toMatch(/^<!doctype html>.*rate = 3/is);

  const fork = `/sessions/${(await api.ok("POST", `${session}/fork`)).id}`;
  await api.ok("PATCH", `${fork}/steps/rate`, { source: "rate = None" });
  expect(await api.ok("POST", `${fork}/run`)).toMatchObject({ executed: ["rate", "total"], failed: ["total"] });
  expect((await api.ok("POST", `${fork}/diagnosis`)).failure).toMatchObject({ kind: "bad-type", step: "total" });
  expect(await api.ok("POST", `${session}/diagnosis`)).toBeNull();
  expect(await api.get(session, "total")).toBe(120);

  await api.ok("DELETE", fork);
  expect(await api.ok("GET", "/sessions")).toHaveLength(1);
  expect(await api.refusal("GET", `${fork}/steps`)).toEqual([404, "UNKNOWN_SESSION"]);
});

test("values and ids pass as they are, and errors keep their codes", async (context) => {
  const api = await serve(context);
  const ids = ["..", "a/b?c=%2F#é"];
  const session = await api.session(Object.fromEntries(ids.map((id) => [id, "out = given + b'!'"])));
  await api.ok("PUT", `${session}/inputs/given`, { value: { $: "bytes", v: "aGk=" } });
  await api.ok("POST", `${session}/run`);
  expect(await api.get(session, "out")).toEqual({ $: "bytes", v: "aGkh" });
  for (const id of ids) expect((await api.ok("GET", `${session}/steps/${encodeURIComponent(id)}`)).id).toBe(id);

  expect(await api.refusal("POST", `${session}/steps`, { id: "..", source: "" })).toEqual([409, "DUPLICATE_STEP"]);
  expect(await api.refusal("GET", `${session}/steps/none`)).toEqual([404, "UNKNOWN_STEP"]);
  expect(await api.refusal("GET", `${session}/variables/none`)).toEqual([404, "UNKNOWN_NAME"]);
  expect(await api.refusal("GET", `${session}/steps/%ff`)).toEqual([400, "BAD_ARGUMENT"]);
  expect(await api.refusal("PUT", `${session}/inputs/x`, { value: { $: "odd" } })).toEqual([400, "BAD_ARGUMENT"]);
  expect(await api.refusal("PUT", `${session}/inputs/x`, {})).toEqual([400, "BAD_ARGUMENT"]);
  expect(await api.refusal("POST", `${session}/run`, Buffer.from("{"))).toEqual([400, "BAD_ARGUMENT"]);
  expect(await api.refusal("GET", `${session}/run`)).toEqual([405, "METHOD_NOT_ALLOWED"]);
  expect(await api.refusal("GET", "/elsewhere")).toEqual([404, "UNKNOWN_ROUTE"]);
});

test("a run streams its events and calls back, and a recorded call is made once", async (context) => {
  const api = await serve(context);
  const settings = { functions: ["triple", "send"], recorded: ["send"] };
  const session = await api.session({ a: "print(triple(2), send('hi'))" }, settings);
  const watching = messagesOf(await api.open("GET", `${session}/events`));
  async function run(at: string) {
    const seen = { calls: [] as string[], output: "", ok: false };
    for await (const [type, data] of messagesOf(await api.open("POST", `${at}/run`, { force: ["a"] }, STREAM))) {
      if (type === "event" && data.type === "output") seen.output += data.text;
      if (type === "result") seen.ok = data.ok;
      if (type !== "call") continue;
      seen.calls.push(data.name);
      await api.ok("POST", `${at}/calls/${data.id}`, { value: data.name === "send" ? "sent" : data.args[0] * 3 });
    }
    return seen;
  }
  expect(await run(session)).toEqual({ calls: ["triple", "send"], output: "6 sent\n", ok: true });
  expect((await watching.next()).value).toMatchObject(["event", { type: "step-start", id: "a" }]);
  const fork = `/sessions/${(await api.ok("POST", `${session}/fork`)).id}`;
  expect(await run(fork)).toEqual({ calls: ["triple"], output: "6 sent\n", ok: true });

  await api.ok("POST", `${session}/run`, { force: ["a"] });
  expect((await api.ok("GET", `${session}/steps/a`)).error.message).toContain("text/event-stream");
  await api.ok("DELETE", session);
  let last: unknown;
  for await (last of watching);
  expect(last).toMatchObject(["error", { error: { code: "UNKNOWN_SESSION" } }]);
});

test("a cancelled run rolls back, and so does one whose client has gone", async (context) => {
  const api = await serve(context);
  const session = await api.session({ loop: FOR_EVER });
  const running = api.ok("POST", `${session}/run`);
  await api.executing(session, "loop");
  expect(await api.ok("POST", `${session}/cancel`)).toEqual({ cancelled: 1 });
  expect(await running).toMatchObject({ cancelled: true, failed: ["loop"] });

  (await api.open("POST", `${session}/run`, {}, STREAM)).destroy();
  await until(async () => (await api.ok("GET", `${session}/steps/loop`)).status).toBe("failed");
  expect((await api.ok("GET", `${session}/files`)).files).toEqual([]);
});

test("sessions share the kernels, and a request that finds none in time is refused", async (context) => {
  const api = await serve(context, { limits: { kernels: 1, waitMs: 2000 } });
  const idle = await api.session({ a: "x = 1" });
  await api.ok("POST", `${idle}/run`);
  const busy = await api.session({ loop: FOR_EVER });
  const running = api.ok("POST", `${busy}/run`);
  await api.executing(busy, "loop");
  const refusals = await Promise.all([
    api.refusal("POST", `${idle}/steps`, { id: "b", source: "" }),
    api.refusal("POST", `${await api.session()}/tools/run_step`, { source: "1" }),
  ]);
  expect(refusals).toEqual(Array(2).fill([503, "SERVER_BUSY"]));
  await api.ok("DELETE", busy);
  expect((await running).cancelled).toBe(true);
  expect(await api.ok("POST", `${idle}/run`)).toMatchObject({ executed: [], reused: ["a"] });
  expect(await api.get(idle, "x")).toBe(1);
});

test("the step tools are routes, and the OpenAPI document has them with all the others", async (context) => {
  const api = await serve(context);
  const session = await api.session();
  const call = (name: string, args: object) => api.ok("POST", `${session}/tools/${name}`, args);
  expect(await call("run_step", { source: "print(6 * 7)" })).toMatchObject({
    isError: false,
    text: expect.stringContaining("42"),
  });
  expect(await call("remove_step", { id: "none" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("none"),
  });

  const document = await api.ok("GET", "/openapi.json");
  for (const { name } of await api.ok("GET", "/tools")) {
    expect(document.paths[`/sessions/{session}/tools/${name}`].post.requestBody).toBeDefined();
  }
  const named = [...JSON.stringify(document).matchAll(/"\$ref":"([^"]*)"/g)].map(([, reference]) => reference);
  const defined = Object.keys(document.components.schemas).map((name) => `#/components/schemas/${name}`);
  expect(defined).toEqual(expect.arrayContaining([...named, "#/components/schemas/Step", "#/components/schemas/Call"]));
});
