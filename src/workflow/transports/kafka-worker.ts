import { setTimeout as sleep } from "node:timers/promises";
import type { Consumer as Member } from "@platformatic/kafka";
import { isTooLarge, type KafkaClient, type KafkaRecord, type Positions } from "./kafka-client.js";
import { type Settings, waitAtMost, withdrawn, withRetries } from "./shared.js";
import type { Consumer, Job } from "./types.js";

export type Topics = Readonly<Record<"jobs" | "replies" | "cancels", string>>;

/** Of the ids of cancelled jobs, and of answered ones. */
const REMEMBERED_IDS = 100_000;
const COMMIT_EVERY_MS = 250;

/** The partitions that the group gave this worker, from one rebalance to the next. */
interface Assignment {
  readonly positions: Positions;
  /** Fetched and not yet answered. No commit passes one of these, so a dead worker's jobs are fetched again. */
  readonly open: Set<KafkaRecord>;
  readonly committed: Positions;
}

/** Takes jobs as a member of a consumer group, several at a time. */
export class KafkaWorker {
  readonly #client: KafkaClient;
  readonly #topics: Topics;
  readonly #settings: Settings;
  readonly #consumer: Consumer;
  readonly #running = new Map<string, { controller: AbortController; done: Promise<void> }>();
  /** Cancelled, or answered here. A rebalance brings again whatever lies past the last commit. */
  readonly #settled = new Set<string>();
  #loops: Promise<unknown> = Promise.resolve();
  #stopping = false;
  #stopped = false;

  constructor(client: KafkaClient, topics: Topics, settings: Settings, consumer: Consumer) {
    this.#client = client;
    this.#topics = topics;
    this.#settings = settings;
    this.#consumer = consumer;
  }

  async start(cancels: Positions): Promise<void> {
    // Jobs that were withdrawn while no worker ran must not start.
    const ends = await this.#client.bounds(this.#topics.cancels, "end");
    while ([...ends].some(([at, end]) => (cancels.get(at) ?? end) < end)) await this.#readCancels(cancels);
    void this.#repeat(
      () => !this.#stopped,
      () => this.#readCancels(cancels),
    );
    await new Promise<void>((joined, failed) => {
      let first = true;
      const onJoin = () => {
        first = false;
        joined();
      };
      // Settings that the group refuses, such as too short a session, would otherwise be tried for ever.
      const refuse = (error: unknown) => {
        if (!first) throw error;
        this.#stopping = true;
        failed(error);
      };
      this.#loops = this.#repeat(
        () => !this.#stopping,
        () => this.#takePart(onJoin).catch(refuse),
      );
    });
  }

  async close(): Promise<void> {
    this.#stopping = true;
    await this.#drain();
    await waitAtMost(this.#settings.connectTimeoutMs, this.#loops);
    this.#stopped = true;
    await this.#client.close();
  }

  async #drain(): Promise<void> {
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  async #repeat(goOn: () => boolean, work: () => Promise<unknown>): Promise<void> {
    while (goOn()) {
      await work().catch(async (error) => {
        if (!goOn()) return;
        this.#consumer.onError(error as Error);
        await sleep(1000);
      });
    }
  }

  async #readCancels(positions: Positions): Promise<void> {
    for (const { key } of await this.#client.fetch(this.#topics.cancels, positions)) {
      this.#running.get(key)?.controller.abort(withdrawn());
      this.#settle(key);
    }
  }

  #settle(id: string): void {
    this.#settled.add(id);
    const [oldest = id] = this.#settled;
    if (this.#settled.size > REMEMBERED_IDS) this.#settled.delete(oldest);
  }

  /** One membership of the group. After an error the worker joins afresh. */
  async #takePart(onJoin: () => void): Promise<void> {
    const member = this.#client.member(this.#topics.jobs);
    let joins = 0;
    let broken: unknown;
    member.on("consumer:group:join", () => joins++);
    member.on("error", (error) => (broken = error));
    member.on("consumer:heartbeat:error", ({ error }) => (broken = error));
    try {
      await member.joinGroup();
      onJoin();
      while (!this.#stopping) {
        const joined = joins;
        await this.#work(member, () => {
          if (broken) throw broken;
          return joins === joined;
        });
      }
    } finally {
      await waitAtMost(this.#settings.connectTimeoutMs, member.close());
    }
  }

  async #work(member: Member, isCurrent: () => boolean): Promise<void> {
    const topic = this.#topics.jobs;
    const partitions = member.assignments?.find((assigned) => assigned.topic === topic)?.partitions ?? [];
    const starts = await this.#client.bounds(topic, "start");
    const stored = (await member.listCommittedOffsets({ topics: [{ topic, partitions }] })).get(topic) ?? [];
    const startOf = (at: number) => ((stored[at] ?? -1n) >= 0n ? stored[at] : starts.get(at)) ?? 0n;
    const positions = new Map(partitions.map((at) => [at, startOf(at)]));
    const assignment: Assignment = { positions, open: new Set(), committed: new Map(positions) };

    let backlog: KafkaRecord[] = [];
    let commitAt = 0;
    while (!this.#stopping && isCurrent()) {
      const record = this.#running.size < this.#consumer.concurrency ? backlog.pop() : undefined;
      if (record) void this.#answer(record).then(() => this.#settled.has(record.key) && assignment.open.delete(record));
      else if (backlog.length > 0 || partitions.length === 0) await this.#pause();
      else {
        // Oldest last, and mixed across partitions.
        backlog = (await this.#client.fetch(topic, positions)).sort((a, b) => Number(b.offset - a.offset));
        for (const fetched of backlog) assignment.open.add(fetched);
      }
      if (Date.now() < commitAt || !isCurrent()) continue;
      await this.#commit(member, assignment);
      commitAt = Date.now() + COMMIT_EVERY_MS;
    }
    if (!this.#stopping) return;
    await this.#drain();
    if (isCurrent()) await this.#commit(member, assignment);
  }

  /** Until a job ends, or it is time to look at the group again. */
  #pause(): Promise<void> {
    return waitAtMost(COMMIT_EVERY_MS, Promise.race([...this.#running.values()].map(({ done }) => done)));
  }

  async #commit(member: Member, { positions, open, committed }: Assignment): Promise<void> {
    const safe = new Map(positions);
    for (const { partition, offset } of open) if (offset < (safe.get(partition) ?? 0n)) safe.set(partition, offset);
    const offsets = [...safe]
      .filter(([partition, offset]) => committed.get(partition) !== offset)
      .map(([partition, offset]) => ({ topic: this.#topics.jobs, partition, offset, leaderEpoch: -1 }));
    if (offsets.length > 0) await member.commit({ offsets });
    for (const { partition, offset } of offsets) committed.set(partition, offset);
  }

  #answer({ key: id, value }: KafkaRecord): Promise<void> {
    const earlier = this.#running.get(id);
    if (earlier || this.#settled.has(id)) return earlier?.done ?? Promise.resolve();
    const controller = new AbortController();
    const done = this.#handle(id, value, controller.signal).finally(() => this.#running.delete(id));
    this.#running.set(id, { controller, done });
    return done;
  }

  async #handle(id: string, value: string, signal: AbortSignal): Promise<void> {
    const cut = value.indexOf("\n");
    const reply = await withRetries(policyIn(value.slice(0, cut)), signal, (attempt) =>
      this.#consumer.handle(value.slice(cut + 1), attempt, signal),
    );
    // A worker that is closing tries once. If that fails the job stays uncommitted, for another worker.
    let tries = 0;
    await this.#repeat(
      () => !this.#settled.has(id) && (tries === 0 || !this.#stopping),
      async () => {
        tries++;
        await this.#reply(id, reply.body);
        this.#settle(id);
      },
    );
  }

  async #reply(id: string, body: string): Promise<void> {
    const send = (text: string) => this.#client.produce(this.#topics.replies, id, text);
    await send(body).catch((error) => {
      if (!isTooLarge(error)) throw error;
      return send(this.#consumer.failedReply(body, error));
    });
  }
}

/** A record that is no job gets no retries, and the handler answers that it cannot read it. */
function policyIn(line: string): Pick<Job, "retries" | "retryDelayMs"> {
  try {
    const { retries, retryDelayMs } = JSON.parse(line);
    return { retries: Number(retries) || 0, retryDelayMs: Number(retryDelayMs) || 0 };
  } catch {
    return { retries: 0, retryDelayMs: 0 };
  }
}
