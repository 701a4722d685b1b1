// Three topics for each workflow: jobs, which a group of workers shares out; replies, which every caller reads;
// and cancels, which every worker reads.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { StepgraphError } from "../../base/errors.js";
import { untilAborted } from "../../base/waiting.js";
import { checkNumbers } from "../errors.js";
import { withTimeout } from "../timeout.js";
import { isTooLarge, KafkaClient, type KafkaSettings, type Positions } from "./kafka-client.js";
import { KafkaWorker, type Topics } from "./kafka-worker.js";
import { BackgroundRequests, PendingJobs, queueName, settingsOf, unreachable } from "./shared.js";
import type { BrokerOptions, Channel, Consumer, Job, Transport } from "./types.js";

export interface KafkaTransportOptions extends BrokerOptions {
  /** Each as `host:port`. */
  readonly brokers: readonly string[];
  /** Of a new topic of jobs, and so the most workers that can share it. Default 12. */
  readonly partitions?: number;
  /** Passed to the client, for its `tls` and `sasl` options. */
  readonly connection?: Readonly<Record<string, unknown>>;
}

/** Runs nodes on workers through Kafka. Needs the package `@platformatic/kafka`. */
export function kafkaTransport(options: KafkaTransportOptions): Transport {
  const { brokers, partitions = 12, connection } = options ?? {};
  if (!Array.isArray(brokers) || brokers.length === 0 || !brokers.every((broker) => /^[^/@]+:\d+$/.test(broker))) {
    throw new StepgraphError("BAD_ARGUMENT", 'kafkaTransport needs brokers of the form ["HOST:PORT"].');
  }
  checkNumbers(1, { partitions });
  const settings = { ...settingsOf(options), brokers, partitions, connection };
  return {
    kind: "kafka",
    maxMessageBytes: settings.maxMessageBytes,
    open: (workflow) => new KafkaChannel(`${settings.prefix}.${queueName(workflow)}`, settings),
  };
}

interface Sender {
  readonly client: KafkaClient;
  readonly stop: AbortController;
}

class KafkaChannel implements Channel {
  readonly #settings: KafkaSettings;
  readonly #topics: Topics;
  readonly #broker: string;
  readonly #pending = new PendingJobs();
  readonly #background = new BackgroundRequests();
  #sender: Promise<Sender> | undefined;
  #worker: KafkaWorker | undefined;

  constructor(name: string, settings: KafkaSettings) {
    this.#settings = settings;
    this.#topics = { jobs: `${name}.jobs`, replies: `${name}.replies`, cancels: `${name}.cancels` };
    this.#broker = `Kafka at ${settings.brokers.join(", ")}`;
  }

  async send(job: Job, signal: AbortSignal): Promise<string> {
    const { client, stop } = await untilAborted(() => {
      this.#sender ??= this.#openSender().catch((error) => {
        this.#sender = undefined;
        throw error;
      });
      return this.#sender;
    }, signal);
    signal.throwIfAborted();
    // The reply to an earlier sending lies before where this caller reads, so each one is a job of its own.
    const id = randomUUID();
    const { retries, retryDelayMs, body } = job;
    const value = `${JSON.stringify({ retries, retryDelayMs })}\n${body}`;
    const produce = (topic: string, text: string) => this.#retrying(stop.signal, () => client.produce(topic, id, text));
    produce(this.#topics.jobs, value).catch((error) => this.#pending.reject(id, error));
    return this.#pending.wait({ ...job, id }, signal, () => this.#background.add(produce(this.#topics.cancels, "")));
  }

  /** Replies leave their topic by its retention. */
  release(): void {}

  async serve(consumer: Consumer): Promise<void> {
    const [client, cancels] = await this.#connect(this.#topics.cancels, "start");
    const onError = (error: unknown) => consumer.onError(unreachable(this.#broker, error));
    const worker = new KafkaWorker(client, this.#topics, this.#settings, { ...consumer, onError });
    await worker.start(cancels).catch(async (error) => {
      await worker.close();
      throw unreachable(this.#broker, error);
    });
    this.#worker = worker;
  }

  async close(): Promise<void> {
    await this.#worker?.close();
    const sender = await this.#sender?.catch(() => undefined);
    await this.#background.finish(this.#settings.connectTimeoutMs);
    sender?.stop.abort();
    await sender?.client.close();
  }

  async #connect(topic: string, side: "start" | "end"): Promise<[KafkaClient, Positions]> {
    const client = await KafkaClient.create(this.#settings);
    const { jobs, replies, cancels } = this.#topics;
    try {
      const positions = await this.#retrying(undefined, async () => {
        await client.ensureTopic(jobs, this.#settings.partitions);
        for (const single of [replies, cancels]) await client.ensureTopic(single, 1);
        return client.bounds(topic, side);
      });
      return [client, positions];
    } catch (error) {
      await client.close();
      throw error;
    }
  }

  async #openSender(): Promise<Sender> {
    const { replies } = this.#topics;
    const [client, positions] = await this.#connect(replies, "end");
    const stop = new AbortController();
    // Every job that is being sent listens.
    setMaxListeners(0, stop.signal);
    const readReplies = async () => {
      for (;;) {
        const records = await this.#retrying(stop.signal, () => client.fetch(replies, positions));
        for (const { key, value } of records) this.#pending.resolve(key, value);
      }
    };
    readReplies().catch((error) => {
      if (stop.signal.aborted) return;
      this.#sender = undefined;
      this.#pending.rejectAll(error);
      stop.abort(error);
      return client.close();
    });
    return { client, stop };
  }

  /** Tries again until the broker has been out of reach for too long. */
  async #retrying<T>(parent: AbortSignal | undefined, request: () => Promise<T>): Promise<T> {
    let lastError: unknown;
    // A fetch waits for up to half a second even when all is well.
    const limit = { parent, timeoutMs: this.#settings.connectTimeoutMs + 500, what: "The request" };
    return withTimeout(limit, async ({ signal }) => {
      while (!signal.aborted) {
        try {
          return await untilAborted(request, signal);
        } catch (error) {
          if (isTooLarge(error)) throw error;
          if (!signal.aborted) lastError = error;
          await sleep(200, null, { signal }).catch(() => {});
        }
      }
      throw unreachable(this.#broker, lastError ?? signal.reason);
    });
  }
}
