import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { startModelServer } from "../support/model-server.js";
import { call, edit, lastText, step, turnOf } from "./support.js";

const env = { ...process.env, OPENAI_API_KEY: "none" };
const node = async (...args: string[]) => (await promisify(execFile)(process.execPath, args, { env })).stdout;

test("the short example edits its first step", async () => {
  expect(await node("examples/agent.mjs")).toMatch(
    /^The total is 42\..*prices = \[10, 30, 2\].*print\(sum\(prices\)\)/s,
  );
});

test("the step tools work in the AI SDK's loop", async () => {
  const server = await startModelServer([step("x", "x = 1"), step("y", "print(x * 2)"), edit("x", "x = 21"), "42"]);
  expect(await node("examples/ai-sdk.mjs", server.url, "test-model", "Double it.")).toBe("42\nx: \ny: 42\n");
  expect(lastText(server.requests[3]!)).toContain("Re-ran: y.");
});

test("the service streams events, answers approvals and cancels on disconnect", async () => {
  const server = await startModelServer((request) => {
    if (request.text.includes("Ramble.")) return { text: "and so on ".repeat(9), fault: "hang" };
    return turnOf(request) ? "Announced." : call("announce", { message: "hello" });
  });
  const child = spawn(process.execPath, ["examples/agent-service.mjs", server.url, "test-model", "0"], { env });
  onTestFinished(() => void child.kill("SIGKILL"));
  let printed = "";
  child.stdout.on("data", (chunk) => (printed += chunk));
  const prints = (text: string) => vi.waitFor(() => expect(printed).toContain(text), 120_000);
  await prints("Listening");
  const base = `${/http\S+/.exec(printed)![0]}/conversations`;
  const post = (route: string, body: object, signal?: AbortSignal) =>
    fetch(`${base}/${route}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
      signal,
    });
  const events = async (response: Response) =>
    (await response.text())
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));

  const { ticket } = (await events(await post("ada", { task: "Say hello." }))).find(({ type }) => type === "approval");
  expect((await post(`bob/${ticket.id}`, { approved: true })).status).toBe(404);
  const rest = await events(await post(`ada/${ticket.id}`, { approved: true }));
  expect([rest.some(({ type }) => type === "text-delta"), rest.at(-1).report.answer]).toEqual([true, "Announced."]);
  await prints('Announcement: "hello"');

  const controller = new AbortController();
  await post("bob", { task: "Ramble." }, controller.signal);
  controller.abort();
  await prints("bob: cancelled");
  expect([(await fetch(`${base}/ada`, { method: "DELETE" })).status, (await post("ada", {})).status]).toEqual([
    204, 400,
  ]);
  child.kill();
  expect((await once(child, "close"))[0]).toBe(0);
});
