// A route's schemas check its requests and describe it in the OpenAPI document.
import type * as z from "zod";
import { StepgraphError } from "../../base/errors.js";
import type { Exchange } from "./exchange.js";

type Immutable<T> = T extends object ? { readonly [Key in keyof T]: Immutable<T[Key]> } : T;
type Parameters<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | Parameters<Rest> : never;

interface Description<Path, Query, Body, Result> {
  readonly name: string;
  readonly summary: string;
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** A parameter is one segment, but `{path}` takes all that follow. */
  readonly path: Path;
  readonly query?: Query;
  readonly body?: Body;
  /** Results are not checked against it, so a field that the library gains passes through. */
  readonly result?: Result;
  /** Default 200, or 204 without a result. */
  readonly status?: number;
  /** The media types of a body that the handler reads itself, and of an answer that it writes itself. */
  readonly consumes?: string;
  readonly produces?: string;
  /** Steps may execute, so the answer may be a stream. */
  readonly executes?: boolean;
}

interface Input<Name extends string, Query, Body> {
  readonly params: Readonly<Record<Name, string>>;
  readonly query: Query;
  readonly body: Body;
  readonly exchange: Exchange;
}

export interface Route extends Description<string, z.ZodObject, z.ZodType, z.ZodType> {
  handle(input: Input<string, unknown, unknown>): unknown;
}

/** Infers the handler's types, so that the type checker fails if a result lacks what its schema promises. */
export function route<
  Path extends string,
  Query extends z.ZodObject,
  Body extends z.ZodType,
  Result extends z.ZodType = z.ZodUnknown,
>(
  definition: Description<Path, Query, Body, Result> & {
    handle(
      input: Input<Parameters<Path>, z.output<Query>, z.output<Body>>,
    ): NoInfer<Immutable<z.output<Result>> | Promise<Immutable<z.output<Result>>>>;
  },
): Route {
  return definition as Route;
}

export const statusOfRoute = (of: Route): number => of.status ?? (of.result || of.produces ? 200 : 204);

function parse(schema: z.ZodType | undefined, value: unknown, what: string): unknown {
  const parsed = schema?.safeParse(value);
  const issue = parsed?.error?.issues[0];
  if (issue) throw new StepgraphError("BAD_ARGUMENT", `Bad ${issue.path.join(".") || what}. ${issue.message}.`);
  return parsed?.data;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch (cause) {
    throw new StepgraphError("BAD_ARGUMENT", `${JSON.stringify(segment)} is not percent-encoded UTF-8.`, { cause });
  }
}

/** Matches the path as it was sent: a URL parser would drop a step whose id is `..`. */
export function router(routes: readonly Route[], requestBytes: number) {
  const table = routes.map((one) => {
    const pattern = one.path.replaceAll(".", "\\.").replace("{path}", "(?<path>.+)");
    return { route: one, pattern: new RegExp(`^${pattern.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`) };
  });
  return async (exchange: Exchange, path: string, search: URLSearchParams): Promise<void> => {
    const { method } = exchange.request;
    const match = table.find((entry) => entry.route.method === method && entry.pattern.test(path));
    if (!match) {
      const allowed = table.filter(({ pattern }) => pattern.test(path)).map((entry) => entry.route.method);
      if (allowed.length === 0) throw new StepgraphError("UNKNOWN_ROUTE", `There is no ${path}. See /openapi.json.`);
      exchange.response.setHeader("Allow", allowed.join(", "));
      throw new StepgraphError("METHOD_NOT_ALLOWED", `${path} takes ${allowed.join(", ")}.`);
    }
    const { route: found, pattern } = match;
    const segments = Object.entries(pattern.exec(path)?.groups ?? {});
    const params = Object.fromEntries(segments.map(([name, segment]) => [name, decode(segment)]));
    const query = found.query && parse(found.query, Object.fromEntries(search), "query");
    const given = found.body && (await exchange.json(requestBytes));
    const body = parse(found.body, given === undefined ? {} : given, "body");
    if (found.executes && exchange.streams) exchange.keepAlive();
    const result = await found.handle({ params, query, body, exchange });
    if (!found.produces) exchange.succeed(statusOfRoute(found), found.result && result);
  };
}
