import { setTimeout as sleep } from "node:timers/promises";
import type { Queue, QueueEvents, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { StepgraphError } from "../../base/errors.js";
import { untilAborted } from "../../base/waiting.js";
import { withTimeout } from "../timeout.js";
import {
  BackgroundRequests,
  loadClient,
  PendingJobs,
  queueName,
  type Settings,
  settingsOf,
  unreachable,
  waitAtMost,
  withdrawn,
} from "./shared.js";
import type { BrokerOptions, Channel, Consumer, Job, Transport } from "./types.js";

export interface RedisTransportOptions extends BrokerOptions {
  /** `redis://` or `rediss://`, with any user, password and database number. */
  readonly url: string;
}

/** Runs nodes on workers through BullMQ. Needs the packages `bullmq` and `ioredis`. */
export function redisTransport(options: RedisTransportOptions): Transport {
  const url = URL.canParse(options?.url) ? new URL(options.url) : undefined;
  if (!url?.hostname || !/^rediss?:$/.test(url.protocol)) {
    throw new StepgraphError("BAD_ARGUMENT", "redisTransport needs a url of the form redis://HOST:PORT.");
  }
  const settings = settingsOf(options);
  return {
    kind: "redis",
    maxMessageBytes: settings.maxMessageBytes,
    open: (workflow) => new RedisChannel(url, queueName(workflow), settings),
  };
}

/** A job that has outlived this many workers is probably what kills them. */
const MAX_STALLS = 10;
/** For replies that nobody collected, such as those of a caller that was killed. */
const KEEP_SECONDS = 7 * 24 * 3600;

const loadClients = () => loadClient("bullmq ioredis", () => Promise.all([import("bullmq"), import("ioredis")]));

interface Sender {
  readonly redis: Redis;
  readonly queue: Queue<string, string>;
  readonly events: QueueEvents<string>;
  readonly stop: AbortController;
}

class RedisChannel implements Channel {
  readonly #url: URL;
  readonly #name: string;
  readonly #settings: Settings;
  /** Without the password. */
  readonly #broker: string;
  readonly #cancels: string;
  readonly #pending = new PendingJobs();
  readonly #background = new BackgroundRequests();
  #sender: Promise<Sender> | undefined;
  #stopServing: (() => Promise<void>) | undefined;

  constructor(url: URL, name: string, settings: Settings) {
    this.#url = url;
    this.#name = name;
    this.#settings = settings;
    this.#broker = `Redis at ${url.host}`;
    this.#cancels = `${settings.prefix}:${name}:cancelled`;
  }

  async send(job: Job, signal: AbortSignal): Promise<string> {
    const sender = await untilAborted(() => {
      this.#sender ??= this.#openSender().catch((error) => {
        this.#sender = undefined;
        throw error;
      });
      return this.#sender;
    }, signal);
    signal.throwIfAborted();
    const added = this.#add(sender, job);
    added
      // A resumed run's job may have been answered already.
      .then(() => this.#lookUp(sender, job))
      .catch((error) => this.#pending.reject(job.id, unreachable(this.#broker, error)));
    return this.#pending.wait(job, signal, () => this.#background.add(added.then(() => this.#withdraw(sender, job))));
  }

  release(id: string): void {
    if (this.#sender) this.#background.add(this.#sender.then(({ queue }) => queue.remove(id)));
  }

  async serve({ concurrency, handle, onError }: Consumer): Promise<void> {
    const [{ Worker }] = await loadClients();
    const { prefix, stalledMs, connectTimeoutMs } = this.#settings;
    const redis = await this.#connect();
    const running = new Map<string, AbortController>();
    const subscriber = redis.duplicate().on("error", () => {});
    subscriber.on("message", (_, id) => running.get(id)?.abort(withdrawn()));
    this.#background.add(subscriber.subscribe(this.#cancels).catch(onError));

    const worker: Worker<string, string> = new Worker(
      this.#name,
      async ({ id = "", data, attemptsMade, opts }) => {
        const controller = new AbortController();
        const done = redis.exists(`${this.#cancels}:${id}`).then((cancelled) => {
          if (cancelled) controller.abort(withdrawn());
          return handle(data, attemptsMade + 1, controller.signal);
        });
        running.set(id, controller);
        const reply = await done.finally(() => running.delete(id));
        // The last attempt's failure is a reply like any other, so that the caller gets all of it.
        const triesLeft = attemptsMade + 1 < (opts.attempts ?? 1) && !controller.signal.aborted;
        if (reply.failed && triesLeft) throw new Error("The node failed and will be tried again.");
        return reply.body;
      },
      {
        connection: redis,
        prefix,
        concurrency,
        lockDuration: stalledMs,
        stalledInterval: Math.ceil(stalledMs / 2),
        maxStalledCount: MAX_STALLS,
      },
    );
    worker.on("error", (error) => onError(unreachable(this.#broker, error)));
    this.#stopServing = async () => {
      const closed = worker.close();
      while (running.size > 0 && redis.status === "ready") await sleep(50);
      await waitAtMost(connectTimeoutMs, closed);
      subscriber.disconnect();
      redis.disconnect();
      await waitAtMost(connectTimeoutMs, worker.disconnect());
    };
    await this.#background.finish(connectTimeoutMs);
  }

  async close(): Promise<void> {
    await this.#stopServing?.();
    const sender = await this.#sender?.catch(() => undefined);
    if (sender?.redis.status === "ready") await this.#background.finish(this.#settings.connectTimeoutMs);
    if (sender) await this.#closeSender(sender);
  }

  /** Once connected, the client connects again by itself and holds commands back meanwhile. */
  async #connect(): Promise<Redis> {
    const [, { Redis }] = await loadClients();
    const redis = new Redis(this.#url.href, { lazyConnect: true, maxRetriesPerRequest: null });
    let lastError: unknown;
    redis.on("error", (error) => {
      lastError = error;
    });
    try {
      await this.#inTime(() => redis.connect());
      return redis;
    } catch (error) {
      redis.disconnect();
      throw unreachable(this.#broker, lastError ?? error);
    }
  }

  #inTime<T>(work: () => Promise<T>): Promise<T> {
    const limit = { timeoutMs: this.#settings.connectTimeoutMs, what: "The request" };
    return withTimeout(limit, ({ signal }) => untilAborted(work, signal));
  }

  async #openSender(): Promise<Sender> {
    const [{ Queue, QueueEvents }] = await loadClients();
    const redis = await this.#connect();
    // Reading from this moment, and not from the first read, leaves no gap for a quick reply to fall into.
    const [seconds] = await this.#inTime(() => redis.time()).catch((error) => {
      redis.disconnect();
      throw unreachable(this.#broker, error);
    });
    const common = { connection: redis, prefix: this.#settings.prefix };
    // Each event holds a whole reply, so few are kept.
    const queue = new Queue<string, string>(this.#name, { ...common, streams: { events: { maxLen: 1000 } } });
    const events = new QueueEvents<string>(this.#name, { ...common, lastEventId: `${Number(seconds) - 1}000-0` });
    const sender = { redis, queue, events, stop: new AbortController() };
    queue.on("error", () => {});
    events.on("error", () => {});
    events.on("completed", ({ jobId, returnvalue }) => this.#pending.resolve(jobId, returnvalue));
    events.on("failed", ({ jobId, failedReason }) => this.#pending.reject(jobId, abandoned(failedReason)));
    this.#watch(sender).catch((error) => {
      if (sender.stop.signal.aborted) return;
      this.#sender = undefined;
      this.#pending.rejectAll(unreachable(this.#broker, error));
      return this.#closeSender(sender);
    });
    return sender;
  }

  async #closeSender({ redis, queue, events, stop }: Sender): Promise<void> {
    stop.abort();
    redis.disconnect();
    await waitAtMost(this.#settings.connectTimeoutMs, Promise.all([events.close(), queue.close()]));
  }

  /** Finds the replies whose events were missed. Rejects when Redis stops answering. */
  async #watch(sender: Sender): Promise<never> {
    for (;;) {
      await sleep(Math.min(5000, this.#settings.connectTimeoutMs), null, sender.stop);
      for (const job of this.#pending.jobs()) await this.#inTime(() => this.#lookUp(sender, job));
    }
  }

  async #lookUp(sender: Sender, job: Job): Promise<void> {
    const state = await sender.queue.getJobState(job.id);
    if (!this.#pending.has(job.id)) return;
    // Redis was restarted without its data.
    if (state === "unknown") await this.#add(sender, job);
    if (state !== "completed" && state !== "failed") return;
    const stored = await sender.queue.getJob(job.id);
    if (stored && state === "completed") this.#pending.resolve(job.id, stored.returnvalue);
    else if (stored) this.#pending.reject(job.id, abandoned(stored.failedReason));
  }

  #add({ queue }: Sender, { id, body, retries, retryDelayMs }: Job): Promise<unknown> {
    return queue.add("node", body, {
      jobId: id,
      attempts: retries + 1,
      backoff: { type: "exponential", delay: retryDelayMs },
      removeOnComplete: { age: KEEP_SECONDS },
      removeOnFail: { age: KEEP_SECONDS },
    });
  }

  async #withdraw({ redis, queue }: Sender, { id }: Job): Promise<void> {
    if (await queue.remove(id)) return;
    // The key is for a worker that takes the job over after the message has gone by.
    await redis.set(`${this.#cancels}:${id}`, "", "EX", KEEP_SECONDS);
    await redis.publish(this.#cancels, id);
  }
}

const abandoned = (why: string) => new StepgraphError("WORKER_LOST", `No worker finished the job: ${why}`);
