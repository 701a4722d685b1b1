// The few things that the transport asks of Kafka, over @platformatic/kafka.
// Records are fetched by offset and not through the client's streams, whose read-ahead outlives a rebalance.
import type { ConnectionOptions, Consumer, Producer } from "@platformatic/kafka";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { loadClient, type Settings, waitAtMost } from "./shared.js";

export interface KafkaSettings extends Settings {
  readonly brokers: readonly string[];
  readonly partitions: number;
  readonly connection?: Readonly<Record<string, unknown>>;
}

export interface KafkaRecord {
  readonly partition: number;
  readonly offset: bigint;
  readonly key: string;
  readonly value: string;
}

/** For each partition to read, the offset to read next. */
export type Positions = Map<number, bigint>;

const FETCH_WAIT_MS = 500;
const CONTROL_BATCH = 0x20;
/** For the headers of a record and its batch. */
const OVERHEAD_BYTES = 2 ** 16;
const EARLIEST = -2n;
const LATEST = -1n;

type Library = typeof import("@platformatic/kafka");

export class KafkaClient {
  readonly #library: Library;
  readonly #settings: KafkaSettings;
  readonly #producer: Producer;
  /** One for each topic, as a fetch holds up its connection. */
  readonly #readers = new Map<string, Consumer>();
  readonly #partitions = new Map<string, number>();
  #sent = Math.floor(Math.random() * 2 ** 16);
  #closed = false;

  static async create(settings: KafkaSettings): Promise<KafkaClient> {
    return new KafkaClient(await loadClient("@platformatic/kafka@1", () => import("@platformatic/kafka")), settings);
  }

  private constructor(library: Library, settings: KafkaSettings) {
    this.#library = library;
    this.#settings = settings;
    this.#producer = new library.Producer(this.#common()).on("error", () => {});
  }

  /** Leaves an existing topic as it is. */
  async ensureTopic(topic: string, partitions: number): Promise<void> {
    const admin = new this.#library.Admin(this.#common()).on("error", () => {});
    try {
      if ((await admin.listTopics()).includes(topic)) return;
      const configs = [{ name: "max.message.bytes", value: String(this.#settings.maxMessageBytes + OVERHEAD_BYTES) }];
      await admin.createTopics({ topics: [topic], partitions, replicas: -1, configs });
    } catch (error) {
      if (!hasCode(error, "TOPIC_ALREADY_EXISTS")) throw error;
    } finally {
      await waitAtMost(this.#settings.connectTimeoutMs, admin.close());
    }
  }

  /** Takes the partitions in turn. Resolves when every replica in sync has the record. */
  async produce(topic: string, key: string, value: string): Promise<void> {
    const count = this.#partitions.get(topic) ?? (await this.bounds(topic, "end")).size;
    const message = { topic, partition: this.#sent++ % count, key: Buffer.from(key), value: Buffer.from(value) };
    await this.#producer.send({ messages: [message], acks: -1 }).catch((cause) => {
      if (!hasCode(cause, "MESSAGE_TOO_LARGE") && !hasCode(cause, "RECORD_LIST_TOO_LARGE")) throw cause;
      const refused = `A message of ${message.value.length} bytes is larger than the Kafka topic ${topic} allows`;
      throw new StepgraphError("LIMIT", `${refused}. Raise its max.message.bytes, or pass less data.`, { cause });
    });
  }

  async bounds(topic: string, side: "start" | "end"): Promise<Positions> {
    const timestamp = side === "start" ? EARLIEST : LATEST;
    const offsets = (await this.#reader(topic).listOffsets({ topics: [topic], timestamp })).get(topic) ?? [];
    this.#partitions.set(topic, offsets.length);
    return new Map(offsets.entries());
  }

  /** Waits a little if there is nothing new. Moves `positions` past what it gives. */
  async fetch(topic: string, positions: Positions): Promise<KafkaRecord[]> {
    const reader = this.#reader(topic);
    const about = (await reader.metadata({ topics: [topic] })).topics.get(topic);
    if (!about) throw new Error(`The topic ${topic} is gone.`);
    const leaderOf = (partition: number) => about.partitions[partition]?.leader ?? -1;
    const fetchFrom = (node: number) => {
      const partitions = [...positions]
        .filter(([partition]) => leaderOf(partition) === node)
        .map(([partition, fetchOffset]) => ({
          partition,
          fetchOffset,
          partitionMaxBytes: 2 ** 20,
          currentLeaderEpoch: -1,
          lastFetchedEpoch: -1,
        }));
      return reader.fetch({ node, maxWaitTime: FETCH_WAIT_MS, topics: [{ topicId: about.id, partitions }] });
    };
    const responses = await Promise.all([...new Set([...positions.keys()].map(leaderOf))].map(fetchFrom)).catch(
      async (error) => {
        if (!hasCode(error, "OFFSET_OUT_OF_RANGE")) throw error;
        await this.#skipDeleted(topic, positions, error);
        return [];
      },
    );

    const found: KafkaRecord[] = [];
    for (const { partitionIndex: partition, records } of responses.flatMap((r) =>
      r.responses.flatMap((t) => t.partitions),
    )) {
      for (const batch of records ?? []) {
        const from = positions.get(partition) ?? 0n;
        for (const { offsetDelta, key, value } of batch.attributes & CONTROL_BATCH ? [] : batch.records) {
          const offset = batch.firstOffset + BigInt(offsetDelta);
          if (offset >= from) found.push({ partition, offset, key: String(key), value: String(value) });
        }
        const next = batch.firstOffset + BigInt(batch.lastOffsetDelta) + 1n;
        if (next > from) positions.set(partition, next);
      }
    }
    return found;
  }

  /** A member of the group that shares out the topic's partitions. The caller joins, and closes it. */
  member(topic: string): Consumer {
    const { stalledMs } = this.#settings;
    const member = new this.#library.Consumer({
      ...this.#common(),
      groupId: topic,
      sessionTimeout: stalledMs,
      rebalanceTimeout: stalledMs,
      heartbeatInterval: Math.min(3000, Math.ceil(stalledMs / 6)),
      // Joining waits for the silent members to time out.
      requestTimeout: stalledMs * 2,
    });
    member.topics.track(topic);
    return member;
  }

  async close(): Promise<void> {
    this.#closed = true;
    const closing = [this.#producer.close(), ...[...this.#readers.values()].map((reader) => reader.close())];
    await waitAtMost(this.#settings.connectTimeoutMs, Promise.allSettled(closing));
  }

  /** Retention has removed the records at some position. */
  async #skipDeleted(topic: string, positions: Positions, error: unknown): Promise<void> {
    const behind = [...(await this.bounds(topic, "start"))].filter(
      ([at, start]) => (positions.get(at) ?? start) < start,
    );
    if (behind.length === 0) throw error;
    for (const [partition, start] of behind) positions.set(partition, start);
  }

  #reader(topic: string): Consumer {
    if (this.#closed) throw new Error("The client is closed.");
    let reader = this.#readers.get(topic);
    if (!reader) {
      // It never joins the group that the client makes it name.
      reader = new this.#library.Consumer({ ...this.#common(), groupId: "unused" }).on("error", () => {});
      reader.topics.track(topic);
      this.#readers.set(topic, reader);
    }
    return reader;
  }

  #common() {
    const { brokers, connectTimeoutMs, connection } = this.#settings;
    return {
      ...(connection as ConnectionOptions),
      clientId: "stepgraph",
      bootstrapBrokers: [...brokers],
      connectTimeout: connectTimeoutMs,
      retries: 3,
      retryDelay: 200,
    };
  }
}

/** Whether `produce` failed because of the record's size, which no retry changes. */
export const isTooLarge = (error: unknown): boolean => error instanceof StepgraphError && error.code === "LIMIT";

function hasCode(error: unknown, code: string): boolean {
  const { findBy } = error as { findBy?: (property: string, value: string) => unknown };
  return Boolean(findBy?.call(error, "apiId", code)) || messageOf(error).includes(code);
}
