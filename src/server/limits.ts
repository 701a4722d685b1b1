import { availableParallelism } from "node:os";

export const MB = 1024 * 1024;

export interface ServerLimits {
  /** Sessions that have a live kernel at one time. */
  readonly kernels: number;
  /** How long a request waits for one of those. */
  readonly waitMs: number;
  readonly sessions: number;
  /** Of a JSON body. */
  readonly requestBytes: number;
  /** Of an uploaded file. */
  readonly fileBytes: number;
  /** From one address. */
  readonly requestsPerSecond: number;
}

export const DEFAULT_LIMITS: ServerLimits = {
  kernels: Math.max(4, availableParallelism()),
  waitMs: 120_000,
  sessions: 1000,
  requestBytes: 64 * MB,
  fileBytes: 1024 * MB,
  requestsPerSecond: 2000,
};

/** Requests that are under way or waiting, streams included. */
export const MAX_OPEN_REQUESTS = 2048;
export const MAX_REQUESTS_PER_SESSION = 64;
/** Of the arrays and objects in a JSON body. A value at the session's own limit takes several levels for each of its own. */
export const MAX_JSON_DEPTH = 1000;
/** A stream whose reader falls this far behind is cut off. */
export const MAX_UNREAD_BYTES = 256 * MB;
export const MAX_FILES_LISTED = 10_000;
export const MAX_GRAPHS = 1000;
