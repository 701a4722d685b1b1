import { expect, test } from "vitest";
import { python } from "../support/environment.js";
import { needContainedPython, serveCommand } from "./support.js";

const CLIENTS = Number(process.env.STEPGRAPH_TEST_CLIENTS ?? 50);

/** Leaves a mark wherever a neighbour might find it, and then lists all the marks that it can find itself. */
const markAndLook = (n: number, state: string) => `import builtins, glob, os
mark = "mark-${n}"
for folder in (".", "/tmp", os.path.expanduser("~")):
    open(f"{folder}/{mark}", "w").close()
places = ["/tmp/mark-*", os.path.expanduser("~/mark-*"), "${state}/sessions/*/workspace/mark-*"]
seen = sorted({os.path.basename(file) for place in places for file in glob.glob(place)})
seen += [len(os.listdir("${state}/sessions")), getattr(builtins, "left", None), os.environ.get("LEFT")]
builtins.left = os.environ["LEFT"] = mark`;

test(`${CLIENTS} clients on 4 kernels see nothing of each other, and kill -9 loses nothing acknowledged`, {
  timeout: 1_200_000,
}, async (context) => {
  needContainedPython(context);
  const args = ["--python", python, "--state", "state", "--kernels", "4", "--wait", "600"];
  const first = await serveCommand(args);
  const sessions = await Promise.all(Array.from({ length: CLIENTS }, () => first.api.session()));
  const clients = sessions.map((session, n) => ({
    n,
    session,
    added: [] as string[],
    ran: [] as string[],
    uploaded: false,
  }));

  // Each client works on until the server dies under it, so the kill finds requests in every state.
  const working = Promise.allSettled(
    clients.map(async (client) => {
      const { n, session } = client;
      for (let turn = 0; turn < 100; turn++) {
        const [id, source] = turn
          ? [`s${turn}`, `x${turn} = mark + "-${turn}"`]
          : ["look", markAndLook(n, first.project.path("state"))];
        await first.api.ok("POST", `${session}/steps`, { id, source });
        client.added.push(id);
        expect((await first.api.ok("POST", `${session}/run`)).ok).toBe(true);
        client.ran.push(id);
        if (turn) continue;
        await first.api.ok("PUT", `${session}/files/given.txt`, Buffer.from(`given-${n}`));
        client.uploaded = true;
      }
    }),
  );
  const halfway = () =>
    clients.every(({ ran }) => ran.length > 0) && clients.filter(({ ran }) => ran.length > 1).length >= CLIENTS / 5;
  await Promise.race([expect.poll(halfway, { timeout: 900_000 }).toBe(true), working]);
  first.child.kill("SIGKILL");
  const endings = (await working).map((ended) =>
    ended.status === "rejected" ? (ended.reason.code ?? ended.reason) : "finished",
  );
  expect(endings.filter((code) => !["ECONNRESET", "ECONNREFUSED", "EPIPE"].includes(code))).toEqual([]);
  await first.ended;

  const { api } = await serveCommand(args, {}, first.project);
  expect(await api.ok("GET", "/sessions")).toHaveLength(CLIENTS);
  // One after another, so that each needs only one new kernel.
  for (const { n, session, added, ran, uploaded } of clients) {
    const { ok, executed, reused } = await api.ok("POST", `${session}/run`);
    expect([ok, [...reused, ...executed]]).toEqual([true, expect.arrayContaining(added)]);
    expect(reused).toEqual(expect.arrayContaining(ran.slice(1)));
    expect(await api.get(session, "seen")).toEqual([`mark-${n}`, 1, null, null]);
    if (ran.length > 1) expect(await api.get(session, "x1")).toBe(`mark-${n}-1`);
    if (uploaded) expect(await api.ok("GET", `${session}/files/given.txt`)).toBe(`given-${n}`);
  }
});
