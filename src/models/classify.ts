import { messageOf } from "../base/errors.js";
import { isRecord } from "./content.js";
import { ModelError, type ModelErrorCategory } from "./errors.js";

/** What the errors of both SDKs have in common. */
interface SdkError extends Error {
  readonly status?: number;
  readonly headers?: Headers;
  readonly requestID?: string | null;
  /** The server's own description. */
  readonly error?: unknown;
}

const TOO_LONG =
  /context[ _](length|size|window|limit)|prompt is too long|too many (input )?tokens|request_too_large|maximum.{0,40}tokens.{0,40}(prompt|input)/i;
const REFUSED = /content[ _](policy|filter|management)|usage polic/i;

function categoryOf({ status, error: body }: SdkError, text: string): ModelErrorCategory {
  if (status === 401 || status === 403 || /authentication_error|permission_error/.test(text)) return "auth";
  if (status === 429 || /rate_limit/.test(text)) return "rate-limit";
  if (status === 413 || TOO_LONG.test(text)) return "context-too-long";
  if (REFUSED.test(text)) return "refusal";
  if (status === 408 || status === 504 || (!status && /timed out|timeout/i.test(text))) return "timeout";
  if (status) return status >= 500 || status === 409 ? "unavailable" : "bad-request";
  // With no status, the error came inside a stream, or from the connection, or from reading the body.
  if (body) return /invalid_(request|prompt)/.test(text) ? "bad-request" : "unavailable";
  return /^(Connection error|terminated)/.test(text) ? "unavailable" : "bad-reply";
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const exact = Number.parseFloat(headers?.get("retry-after-ms") ?? "");
  if (exact >= 0) return exact;
  const given = headers?.get("retry-after")?.trim();
  if (!given) return undefined;
  const wait = Number.isNaN(Number(given)) ? Date.parse(given) - Date.now() : Number(given) * 1000;
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

function causes(error: unknown, depth = 0): string[] {
  if (!(error instanceof Error) || depth > 4) return [];
  const own = error.message || (isRecord(error) ? String(error.code ?? "") : "");
  return [own, ...causes(error.cause, depth + 1)].filter(Boolean);
}

/**
 * Turns whatever an attempt threw into a `ModelError` that names `where`. Servers echo keys in their messages, and an
 * SDK's error holds the request, so the secrets are blanked and the original is not kept as the cause.
 */
export function classify(thrown: unknown, where: string, secrets: readonly string[]): ModelError {
  const redact = (text: string) => secrets.reduce((rest, secret) => rest.replaceAll(secret, "[key]"), text);
  const describe = (text: string) => `${where}: ${redact(text).slice(0, 1000)}`;
  if (thrown instanceof ModelError) {
    const { category, status, requestId, usage } = thrown;
    return new ModelError(category, describe(thrown.message), { status, requestId, usage });
  }
  const error: SdkError = thrown instanceof Error ? thrown : new Error(messageOf(thrown));
  const message = causes(error).join(": ").replaceAll(".: ", ": ");
  const category = categoryOf(error, `${message} ${JSON.stringify(error.error ?? "")}`);
  const lead = category === "bad-reply" ? "The reply could not be read: " : "";
  return new ModelError(category, describe(lead + message), {
    status: error.status,
    requestId: error.requestID ?? undefined,
    retryAfterMs: retryAfterMs(error.headers),
  });
}
