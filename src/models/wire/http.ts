// How the official SDKs are set up to reach a server.
import { isRecord, parseJson } from "../content.js";
import type { WireCall } from "./wire.js";

/** The longest delay that a timer takes. */
const NEVER_MS = 2 ** 31 - 1;

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/**
 * Node's `fetch` gives up after five minutes of silence, whatever the caller's own limit. This lifts that for one
 * request, and still goes through the process's dispatcher, which may be a proxy.
 */
const withoutTimeouts: Dispatcher = {
  dispatch(options, handler) {
    const shared = Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.1")) as Dispatcher;
    return shared.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

/** OpenAI's SDK reads only `{ error }`, and says "no body" of the rest. Gemini sends a list, and others no wrapper. */
async function withUsualErrorBody(response: Response): Promise<Response> {
  const text = await response.text();
  const [body] = [parseJson(text)].flat();
  const error = isRecord(body) && "error" in body ? body : { error: body };
  return new Response(body === undefined ? text || null : JSON.stringify(error), response);
}

/** Any bytes are a sign of life, also the pings and comments that an SDK does not pass on. */
function fetchFor({ alive }: WireCall): typeof fetch {
  return async (url, init) => {
    const response = await fetch(url, { ...init, dispatcher: withoutTimeouts } as RequestInit);
    alive();
    if (!response.ok) return withUsualErrorBody(response);
    const watch = new TransformStream({
      transform(chunk, controller) {
        alive();
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(watch), response);
  };
}

/** `route` matches the end of a path that the SDK appends itself. */
export function sdkOptions(call: WireCall, authHeader: string, route: RegExp) {
  const url = call.baseUrl === undefined ? undefined : new URL(call.baseUrl);
  return {
    // The SDKs append their route to the whole URL, so its query has to be given apart.
    baseURL: url && url.origin + url.pathname.replace(route, ""),
    defaultQuery: Object.fromEntries(url?.searchParams ?? []),
    // Without any key, the SDKs would refuse to start or go looking for other credentials.
    apiKey: call.apiKey ?? "unused",
    defaultHeaders: { ...(call.apiKey === undefined && { [authHeader]: null }), ...call.headers },
    fetch: fetchFor(call),
    // The SDKs' own retries would not rotate keys, and their logs would show prompts.
    maxRetries: 0,
    timeout: NEVER_MS,
    logLevel: "off" as const,
  };
}
