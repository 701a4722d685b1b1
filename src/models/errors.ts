import { StepgraphError } from "../base/errors.js";
import type { Usage } from "./types.js";

export type ModelErrorCategory =
  | "rate-limit"
  | "timeout"
  | "context-too-long"
  | "auth"
  | "refusal"
  /** The server rejected the request for another reason, such as an unknown model. */
  | "bad-request"
  /** The server cannot be reached, dropped the connection, is overloaded or failed. */
  | "unavailable"
  /** The reply was cut short, was not JSON, or did not fit the schema. */
  | "bad-reply";

export interface ModelErrorDetails {
  readonly status?: number;
  readonly requestId?: string;
  /** How long the server asked to wait. */
  readonly retryAfterMs?: number;
  /** What the failed call is known to have used, as with a refusal. */
  readonly usage?: Usage;
  readonly cause?: unknown;
}

/** Its `code` follows the category: `MODEL_RATE_LIMIT`, `MODEL_CONTEXT_TOO_LONG` and so on. */
export class ModelError extends StepgraphError {
  override readonly name = "ModelError";
  readonly category: ModelErrorCategory;
  readonly status?: number;
  readonly requestId?: string;
  readonly retryAfterMs?: number;
  readonly usage?: Usage;

  constructor(category: ModelErrorCategory, message: string, details: ModelErrorDetails = {}) {
    super(`MODEL_${category.toUpperCase().replaceAll("-", "_")}`, message, "cause" in details ? details : undefined);
    this.category = category;
    this.status = details.status;
    this.requestId = details.requestId;
    this.retryAfterMs = details.retryAfterMs;
    this.usage = details.usage;
  }
}
