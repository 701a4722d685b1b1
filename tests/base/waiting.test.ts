import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Semaphore, untilAborted } from "../../src/base/waiting.js";

test("work given as a function is not started once the signal has aborted", async () => {
  const started: string[] = [];
  await expect(untilAborted(() => started.push("work"), AbortSignal.abort("enough"))).rejects.toBe("enough");
  expect(started).toEqual([]);
});

test("a semaphore serves in order, and loses no permit to a failed job or an aborted wait", async () => {
  const semaphore = new Semaphore(1);
  const controller = new AbortController();
  const log: string[] = [];
  const job = (name: string) => async () => {
    log.push(`${name} starts`);
    await setImmediate();
    log.push(`${name} ends`);
    if (name === "a") throw new Error("failed");
  };
  const jobs = [
    semaphore.use(job("a")),
    semaphore.use(job("b"), controller.signal),
    semaphore.use(job("c")),
    semaphore.use(job("d")),
  ];
  controller.abort();
  const settled = await Promise.allSettled(jobs);
  expect(settled.map(({ status }) => status)).toEqual(["rejected", "rejected", "fulfilled", "fulfilled"]);
  expect(log).toEqual(["a starts", "a ends", "c starts", "c ends", "d starts", "d ends"]);
});
