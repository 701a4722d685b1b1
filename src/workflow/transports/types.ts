/** One node's work on its way to a worker. */
export interface Job {
  /** Sending an id again may join the earlier delivery, in place of making another. */
  readonly id: string;
  readonly body: string;
  readonly retries: number;
  readonly retryDelayMs: number;
}

export interface Reply {
  readonly body: string;
  /** The job is tried again if it has retries left. */
  readonly failed: boolean;
}

export interface Consumer {
  readonly concurrency: number;
  /** Never rejects. `attempt` counts from 1. The signal aborts when the caller cancels. */
  handle(body: string, attempt: number, signal: AbortSignal): Promise<Reply>;
  /** The body to send when the broker will never take the one that `handle` gave. It fails the node. */
  failedReply(undelivered: string, error: unknown): string;
  /** Trouble with the broker, from which the worker goes on by itself. */
  onError(error: Error): void;
}

/** One workflow's use of a broker. It connects on first use, and rejects with `BROKER_UNREACHABLE` if it cannot. */
export interface Channel {
  /** Delivers the job at least once, and gives the body of one reply. Aborting withdraws the job. */
  send(job: Job, signal: AbortSignal): Promise<string>;
  /** The reply to this job is safe with the caller, so the broker may drop it. */
  release(id: string): void;
  /** Resolves once jobs are being taken. */
  serve(consumer: Consumer): Promise<void>;
  /** Lets the jobs that are being handled here finish. */
  close(): Promise<void>;
}

/** How a workflow reaches its workers. It holds no connection, so workflows can share one. */
export interface Transport {
  readonly kind: "redis" | "kafka";
  /** @internal Of a job's or a reply's body. */
  readonly maxMessageBytes: number;
  /** @internal */
  open(workflow: string): Channel;
}

export interface BrokerOptions {
  /** Starts the names of keys or topics, to keep deployments on one broker apart. Default `stepgraph`. */
  readonly prefix?: string;
  /** How long the broker may be out of reach before runs fail with `BROKER_UNREACHABLE`. Default 10,000. */
  readonly connectTimeoutMs?: number;
  /** How long a worker may be silent before its jobs go to another. Default 30,000. */
  readonly stalledMs?: number;
  /** Of a node's input with its context, and of its output with its files. Default 16 MiB. */
  readonly maxMessageBytes?: number;
}
