// What holds on every broker, beside the suite that holds on every transport.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import path from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { Workflow } from "../../src/workflow/index.js";
import { BROKERS, type Broker, reservePorts } from "../support/brokers.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";
import { workflowSuite } from "./suite.js";
import { closing, failureOf, fixture, linesOf, maker, start, startWorker, transportTo, until } from "./support.js";

const WORKER = ["worker", fixture("flows.mjs")];

export function brokerSuite(kind: keyof typeof BROKERS): void {
  describe("with no broker", () => {
    const echo = (port: number) => {
      const transport = transportTo(`${kind}://${kind === "redis" ? ":secret@" : ""}127.0.0.1:${port}`, {
        connectTimeoutMs: 1000,
      });
      return closing(new Workflow("echo", { transport })).node("echo", (data) => data);
    };

    test("a closed port gives a clear error, to a caller and to a worker", async () => {
      const [port] = await reservePorts(1);
      const flow = echo(port!);
      const { code, message } = await failureOf(flow.run(1));
      expect(code).toBe("BROKER_UNREACHABLE");
      expect(message).toMatch(new RegExp(`Cannot reach ${kind} at 127.0.0.1:${port}`, "i"));
      expect(message).not.toContain("secret");
      await expect(flow.serve()).rejects.toMatchObject({ code: "BROKER_UNREACHABLE" });
    });

    test("a process ends by itself after the error", async () => {
      const [port] = await reservePorts(1);
      const env = { FLOW: "gated", BROKER: `${kind}://127.0.0.1:${port}`, CONNECT_MS: "1000" };
      const { status, stderr } = await start([fixture("call.mjs")], env).exited;
      expect([status, stderr]).toEqual([1, expect.stringContaining("BROKER_UNREACHABLE")]);
    });

    test("a server that never answers gives the same error", async () => {
      const sockets: Socket[] = [];
      const silent = createServer((socket) => sockets.push(socket.on("error", () => {}))).listen(0, "127.0.0.1");
      onTestFinished(() => {
        for (const socket of sockets) socket.destroy();
        silent.close();
      });
      await once(silent, "listening");
      expect((await failureOf(echo((silent.address() as AddressInfo).port).run(1))).code).toBe("BROKER_UNREACHABLE");
    });
  });

  describe("with a broker", () => {
    const present = BROKERS[kind].present();
    let broker: Broker;
    beforeAll(async () => {
      if (present) broker = await BROKERS[kind].start();
    });
    beforeEach((context) => need(context, present, BROKERS[kind].needs));
    afterAll(() => broker?.stop());

    workflowSuite(() => broker.url);

    function setUp(FLOW: string) {
      const folder = tempFolder();
      const [LOG, GATE, PREFIX] = [path.join(folder, "log"), path.join(folder, "gate"), path.basename(folder)];
      const transport = transportTo(broker.url, { prefix: PREFIX, partitions: 12 });
      return { env: { FLOW, BROKER: broker.url, PREFIX, LOG, GATE }, flow: closing(new Workflow(FLOW, { transport })) };
    }
    const elsewhere = () => expect.unreachable("The node ran in the caller.");

    test("1,000 tasks on 3 workers, which are killed along the way, each give exactly one result", async () => {
      const { env, flow } = setUp("square");
      const results: number[] = [];
      flow.node("square", elsewhere);
      const workers = await Promise.all([0, 1, 2].map(() => startWorker(WORKER, env)));
      // A worker hangs on a job while the file GATE-pid exists, so that each one killed is sure to hold some.
      const numbers = Array.from({ length: 1000 }, (_, n) => n);
      const submit = (n: number) => flow.run(n).then((result) => results.push(result) && result);
      const tasks: Promise<number>[] = [];
      for (const [round, worker] of [...workers].entries()) {
        const { pid } = worker.child;
        tasks.push(...numbers.slice(round * 300, round * 300 + 150).map(submit));
        writeFileSync(`${env.GATE}-${pid}`, "");
        tasks.push(...numbers.slice(round * 300 + 150, round * 300 + 300).map(submit));
        await until(
          () => results.length > round * 300 && linesOf(env.LOG).some((line) => line.endsWith(`${pid} held`)),
        );
        await worker.kill();
        workers[round] = await startWorker(WORKER, env);
      }
      tasks.push(...numbers.slice(900).map(submit));

      expect(await Promise.all(tasks)).toEqual(numbers.map((n) => n * n));
      expect(results).toHaveLength(1000);
      const deliveries = linesOf(env.LOG).map((line) => line.split(" "));
      expect(deliveries.length).toBeGreaterThanOrEqual(1003);
      expect(new Set(deliveries.map(([n, key]) => `${n} ${key}`)).size).toBe(1000);
      expect(new Set(deliveries.map(([, key]) => key)).size).toBe(1000);
    }, 600_000);

    test("a job waits for a worker, and one that was cancelled meanwhile never starts", async () => {
      const { env, flow } = setUp("square");
      flow.node("square", elsewhere);
      const other = closing(new Workflow("square", flow.definition.options)).node("square", elsewhere);
      const kept = flow.submit(3);
      await failureOf(other.run(2, { timeoutMs: 2000 }));
      await other.close();
      await startWorker(WORKER, env);
      expect(await kept.result()).toBe(9);
      expect(await flow.run(4)).toBe(16);
      expect(linesOf(env.LOG).map((line) => line[0])).toEqual(["3", "4"]);
    });

    test("on SIGTERM a worker finishes its node, and exits", async () => {
      const { env, flow } = setUp("gated");
      const worker = await startWorker(WORKER, env);
      const task = flow.node("second", elsewhere).submit([]);
      await until(() => linesOf(env.LOG).length === 1);
      const exited = worker.kill("SIGTERM");
      await until(() => worker.output.stderr.includes("Finishing"));
      writeFileSync(env.GATE, "");
      expect(await task.result()).toEqual(["second"]);
      expect((await exited).status).toBe(0);
    });

    test("without bubblewrap a worker refuses an agent on CPython, unless told how to run it", async (context) => {
      need(context, hasPython() && path.isAbsolute(python), "STEPGRAPH_TEST_PYTHON");
      const { env, flow } = setUp("unconfined");
      const noBubblewrap = { ...env, PATH: tempFolder() };
      const strict = await startWorker(WORKER, noBubblewrap);
      expect((await failureOf(flow.node("agent", elsewhere).run("Go."))).code).toBe("SANDBOX_UNAVAILABLE");
      await strict.kill("SIGTERM");
      for (const flag of ["--no-sandbox", "--launcher=/usr/bin/env"]) {
        const worker = await startWorker([...WORKER, flag], noBubblewrap);
        expect(await flow.run("Go.")).toBe("Done.");
        await worker.kill("SIGTERM");
      }
    });

    test("a worker with another workflow says so", async () => {
      const { env, flow } = setUp("square");
      await startWorker(WORKER, env);
      const { code, message } = await failureOf(flow.node("cube", elsewhere).run(2));
      expect([code, message]).toEqual(["WORKER_MISMATCH", expect.stringContaining('has no node "cube"')]);
    });

    test("what cannot travel is an error that names the cause", async () => {
      const flow = await maker(() => broker.url)((flow) =>
        flow.node("make", (what) => (what ? "x".repeat(what) : new URL("a:b"))),
      );
      expect((await failureOf(flow.run(() => {}))).message).toMatch(/input cannot be .* type function/);
      expect((await failureOf(flow.run(0))).message).toMatch(/output cannot be .* type URL/);
      expect((await failureOf(flow.run(2 ** 24))).message).toContain("maxMessageBytes is 16777216");
      expect(await flow.run(1)).toBe("x");
    });

    if (kind === "kafka") {
      test("a reply or a job that is larger than its topic allows fails the node", async () => {
        const prefix = path.basename(tempFolder());
        const flowWith = (maxMessageBytes: number) =>
          closing(new Workflow("large", { transport: transportTo(broker.url, { prefix, maxMessageBytes }) })).node(
            "make",
            (size) => "x".repeat(size),
          );
        // The first to connect creates the topics, with its own limit.
        const creator = flowWith(1000);
        await creator.serve();
        await creator.close();
        await flowWith(2 ** 24).serve();
        const flow = flowWith(2 ** 24);
        const tooLarge = (topic: string) => ({ code: "LIMIT", message: expect.stringContaining(`${topic} allows`) });
        expect(await failureOf(flow.run(200_000))).toMatchObject(tooLarge("large.replies"));
        expect(await failureOf(flow.run("x".repeat(200_000)))).toMatchObject(tooLarge("large.jobs"));
        expect(await flow.run(1)).toBe("x");
      });
    }

    test("a broker that dies fails the runs that wait, and both sides go on once it is back", async () => {
      const { env, flow: patient } = setUp("gated");
      await startWorker(WORKER, env);
      const transport = transportTo(broker.url, { prefix: env.PREFIX, connectTimeoutMs: 8000 });
      const hasty = closing(new Workflow("gated", { transport })).node("second", elsewhere);
      const lost = failureOf(hasty.run([]));
      const kept = patient.node("second", elsewhere).submit(["kept"]);
      await until(() => linesOf(env.LOG).length === 2);
      await broker.restart(() => lost);
      expect((await lost).code).toBe("BROKER_UNREACHABLE");
      writeFileSync(env.GATE, "");
      expect(await kept.result()).toEqual(["kept", "second"]);
      expect(await hasty.run(["again"])).toEqual(["again", "second"]);
    }, 600_000);
  });
}
