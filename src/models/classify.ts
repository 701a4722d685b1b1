import { messageOf } from "../base/errors.js";
import { isRecord, parseJson } from "./content.js";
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
  /context[ _](length|size|window|limit)|prompt is too long|too many (input )?tokens|request_too_large|maximum.{0,40}tokens.{0,40}(prompt|input)|input token count.{0,40}exceeds|input is too long/i;
/** Gemini answers a wrong key with 400. */
const REJECTED_KEY = /authentication_error|permission_error|API key not valid|API_KEY_INVALID/;
const REFUSED = /content[ _](policy|filter|management)|usage polic/i;

/** An error that came with HTTP 200 may hold the status that it would have had. */
function statusOf({ status, error: body }: SdkError): number | undefined {
  const code = isRecord(body) ? Number(body.code) : Number.NaN;
  return status ?? (code >= 400 && code < 600 ? code : undefined);
}

/** Anthropic's SDK makes its message of the whole body, as JSON. */
function nestedMessage({ status, error: body }: SdkError): string[] | undefined {
  const said = isRecord(body) && isRecord(body.error) ? body.error.message : undefined;
  return typeof said === "string" ? [`${status ?? ""} ${said}`.trim()] : undefined;
}

/** A router such as OpenRouter says only "Provider returned error", and keeps the provider's own words beside that. */
function upstreamMessage({ error: body }: SdkError): string[] {
  const raw = isRecord(body) && isRecord(body.metadata) ? body.metadata.raw : undefined;
  if (!raw) return [];
  const [parsed] = [typeof raw === "string" ? (parseJson(raw) ?? raw) : raw].flat();
  const said = isRecord(parsed) && isRecord(parsed.error) ? parsed.error.message : parsed;
  return [typeof said === "string" ? said : JSON.stringify(said)];
}

function categoryOf(error: SdkError, text: string): ModelErrorCategory {
  const status = statusOf(error);
  if (status === 401 || status === 403 || REJECTED_KEY.test(text)) return "auth";
  if (status === 429 || /rate_limit/.test(text)) return "rate-limit";
  if (status === 413 || TOO_LONG.test(text)) return "context-too-long";
  if (REFUSED.test(text)) return "refusal";
  if (status === 408 || status === 504 || (!status && /timed out|timeout/i.test(text))) return "timeout";
  if (status) return status >= 500 || status === 409 ? "unavailable" : "bad-request";
  // With no status, the error came inside a stream, or from the connection, or from reading the body.
  if (error.error) return /invalid_(request|prompt)/.test(text) ? "bad-request" : "unavailable";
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
  const message = [...(nestedMessage(error) ?? causes(error)), ...upstreamMessage(error)]
    .join(": ")
    .replaceAll(".: ", ": ");
  const category = categoryOf(error, `${message} ${JSON.stringify(error.error ?? "")}`);
  const lead = category === "bad-reply" ? "The reply could not be read: " : "";
  return new ModelError(category, describe(lead + message), {
    status: statusOf(error),
    requestId: error.requestID ?? undefined,
    retryAfterMs: retryAfterMs(error.headers),
  });
}
