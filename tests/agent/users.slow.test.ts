import { existsSync, readdirSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Session } from "../../src/index.js";
import { tempFolder } from "../support/environment.js";
import { edit, fastKernel, lastText, setUp, size, step, turnOf } from "./support.js";

/** Watches the real sessions open and close. */
function countSessions() {
  const count = { open: 0, most: 0, ever: 0 };
  const { open, prototype } = Session;
  const { close } = prototype;
  vi.spyOn(Session, "open").mockImplementation((options) => {
    count.ever++;
    count.most = Math.max(count.most, ++count.open);
    return open.call(Session, options);
  });
  vi.spyOn(prototype, "close").mockImplementation(function (this: Session) {
    return close.call(this).finally(() => count.open--);
  });
  onTestFinished(() => void vi.restoreAllMocks());
  return count;
}

test("many users at once on a pool of 4 see nothing of each other", { timeout: 900_000 }, async () => {
  const users = Array.from({ length: size(7, 50) }, (_, n) => `user-${n}-x`);
  const sessions = countSessions();
  const look =
    "import os\nprint([v for v in globals().values() if isinstance(v, str) and v.startswith('user-')], os.listdir('.'), n)";
  const { agent, server } = await setUp(
    (request) => {
      const me = /I am (\S+)/.exec(request.text)![1];
      const script = [
        step("n", `n = 1\nname = "${me}"\nopen(name, "w").close()`),
        step("look", look),
        edit("look", `${look}\nprint(name)`),
      ];
      return script[turnOf(request)] ?? lastText(request);
    },
    { ...fastKernel, workspace: tempFolder(), pool: { maxKernels: 4 } },
  );
  const reports = await Promise.all(users.map((user) => agent.run(`I am ${user}`, { conversation: user })));

  for (const [at, user] of users.entries()) expect(reports[at]!.answer).toContain(`['${user}'] ['${user}'] 1\n${user}`);
  for (const { text } of server.requests) expect(new Set(text.match(/user-\d+-x/g)).size).toBe(1);
  expect([sessions.most, sessions.ever > users.length]).toEqual([4, true]);

  const { workspace, session } = reports[0]!.paths;
  await agent.deleteConversation(users[0]!);
  expect([existsSync(workspace), existsSync(session), readdirSync(reports[1]!.paths.workspace)]).toEqual([
    false,
    false,
    [users[1]],
  ]);
});

test("an idle kernel closes, and its conversation goes on without running a step again", async () => {
  const sessions = countSessions();
  const script = [step("a", "a = 20"), "Set.", step("b", "print(a + 22)"), "42"];
  const { agent, told } = await setUp(script, { ...fastKernel, pool: { idleMs: 50 } });
  await agent.run("Set a.", { conversation: "c" });
  await vi.waitFor(() => expect(sessions.open).toBe(0), 60_000);
  const { executions } = await agent.run("Add.", { conversation: "c" });
  expect([told(3), executions.actual]).toEqual(["Step b succeeded.\n42", 1]);
});

test("runs in one conversation take turns, and another process is kept out", async () => {
  let release = () => {};
  const held = new Promise<string>((resolve) => (release = () => resolve("First.")));
  const { agent, server, request } = await setUp((_, n) => (n ? "Second." : held), {
    preset: "chat",
    stateDir: tempFolder(),
  });
  const runs = ["One.", "Two."].map((task) => agent.run(task, { conversation: "c" }));
  await vi.waitFor(() => expect(server.requests).toHaveLength(1), 60_000);
  await using other = agent.with({});
  await expect(other.run("Three.", { conversation: "c" })).rejects.toMatchObject({ code: "STATE_LOCKED" });
  release();
  await Promise.all(runs);
  expect(request(1).text).toMatch(/One.*First.*Two/s);
});
