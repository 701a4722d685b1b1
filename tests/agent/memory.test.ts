import { readdirSync, readFileSync, renameSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/environment.js";
import { call, open, setUp } from "./support.js";

test("a conversation goes on in another agent, from a state folder that has moved, and is listed with its cost", async () => {
  const [stateDir, moved] = [path.join(tempFolder(), "a"), path.join(tempFolder(), "b")];
  const prices = { "test-model": { input: 1e6, output: 0 } };
  const reply = (text: string) => ({ text, usage: { input: 2, output: 1 } });
  const { agent, server, request } = await setUp(
    [reply("Hi, Ada."), reply("Ada.")],
    { preset: "chat", stateDir },
    { prices },
  );
  const first = await agent.run("I am Ada.", { conversation: "../Ada's" });
  await agent.close();
  renameSync(stateDir, moved);

  const later = open({ model: server.model("openai-chat", { prices }), preset: "chat", stateDir: moved });
  await later.run("Who am I?", { conversation: "../Ada's" });
  expect(request(1).text).toMatch(/I am Ada.*Hi, Ada.*Who am I/s);
  expect(later.conversations()).toMatchObject([
    { id: "../Ada's", runs: [{ task: "I am Ada." }, {}], usage: { cost: 4 } },
  ]);
  expect(path.dirname((await later.resume(first.id)).paths.workspace)).toMatch(`${moved}/conversations/_Ada_s.`);
});

test("notes come back by full-text search, with their sources, only within their scope", async () => {
  const note = call("remember", { text: "Invoices are paid on Fridays.", source: "the handbook" });
  const script = [note, "Noted.", call("recall", { query: 'invoice" OR *' }), "Friday.", "No idea."];
  const { agent, request, told } = await setUp(script, { preset: "chat", memory: true });
  agent.memory.add("The cat is called Miso.", { scope: "ada" });
  await agent.run("Note this.", { conversation: "one", memoryScope: "ada" });
  await agent.run("When do we pay an invoice?", { conversation: "two", memoryScope: "ada" });
  await agent.run("When do we pay an invoice?", { conversation: "three" });
  expect(told(2)).toContain("[1] Invoices are paid on Fridays. (source: the handbook)");
  expect(told(3)).toBe("[1] Invoices are paid on Fridays. (source: the handbook)");
  expect(request(4).text).not.toContain("Fridays");

  agent.memory.add("会议在星期五举行");
  expect((await agent.memory.recall("会议")).notes).toMatchObject([{ text: "会议在星期五举行" }]);
});

test("with an embedding model, notes come back by meaning, and each is embedded once", async () => {
  const embedded: string[] = [];
  const embed = async (texts: readonly string[]) => {
    embedded.push(...texts);
    return texts.map((text) => (/dog|puppy/.test(text) ? [3, 0.1] : [0.1, 3]));
  };
  const memory = { embeddings: { name: "toy", embed }, limit: 1, rememberAnswers: true };
  const { agent, told } = await setUp(["Rex.", "Rex, still."], { preset: "chat", memory });
  agent.memory.add("Taxes are due in May.");
  await agent.run("Name my dog.");
  await agent.run("And the puppy?");
  expect(told(1)).toMatch(/\[1\] Task: Name my dog.\nAnswer: Rex. \(source: conversation [^)]+\)$/);
  expect(embedded.filter((text) => text.startsWith("Taxes"))).toHaveLength(1);
});

test("a deleted conversation leaves nothing in the state folder", async () => {
  const stateDir = tempFolder();
  const script = [call("remember", { text: "zebrafish" }), "A zebrafish.", "Hello."];
  const { agent } = await setUp(script, { preset: "chat", memory: true, stateDir });
  await agent.run("My password is zebrafish.", { conversation: "gone" });
  await agent.run("Hi.", { conversation: "kept" });
  expect([await agent.deleteConversation("gone"), await agent.deleteConversation("gone")]).toEqual([true, false]);
  expect(agent.conversations().map(({ id }) => id)).toEqual(["kept"]);
  await agent.close();
  expect(readdirSync(path.join(stateDir, "conversations"))).toEqual(["kept"]);
  const files = readdirSync(stateDir).filter((name) => name.includes(".db"));
  expect(files.filter((name) => readFileSync(path.join(stateDir, name)).includes("zebrafish"))).toEqual([]);
});
