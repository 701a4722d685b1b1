// Who may ask, and how often.
import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { StepgraphError } from "../../base/errors.js";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

const sha256 = (text: string) => createHash("sha256").update(text).digest();
const parseUrl = (text: string) => (URL.canParse(text) ? new URL(text) : undefined);

export const isLoopback = (host: string): boolean => host === "::1" || LOOPBACK.includes(host);

export interface AccessOptions {
  readonly token: string;
  /** The address or name that the server listens on. */
  readonly host: string;
  /** Other names by which clients reach it. `*.example.com` stands for every name below that one. */
  readonly allowedHosts: readonly string[];
}

/** Gives a function that throws unless a request has the token, names this server and comes from no foreign page. */
export function accessCheck({ token, host, allowedHosts }: AccessOptions): (request: IncomingMessage) => void {
  const expected = sha256(token);
  const names = [...LOOPBACK, host, ...allowedHosts].map((name) => name.toLowerCase());
  const isOurs = (name: string) =>
    names.some((known) => known === name || (known.startsWith("*.") && name.endsWith(known.slice(1)))) ||
    // A page can point a name of its own at this server, but not an address.
    (!isLoopback(host) && isIP(name.replace(/^\[|\]$/g, "")) !== 0);

  return ({ headers }) => {
    const target = /[@/\\?#]/.test(headers.host ?? "/") ? undefined : parseUrl(`http://${headers.host}`);
    if (!target || !isOurs(target.hostname)) {
      const message = `This server does not answer to the host ${JSON.stringify(headers.host)}. Name it with --allow-host.`;
      throw new StepgraphError("FORBIDDEN", message);
    }
    if (headers.origin !== undefined && !isSameServer(parseUrl(headers.origin), target)) {
      throw new StepgraphError("FORBIDDEN", `Pages from ${JSON.stringify(headers.origin)} may not use this server.`);
    }
    const given = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
    if (given === undefined || !timingSafeEqual(sha256(given), expected)) {
      const problem = given === undefined ? "missing" : "wrong";
      throw new StepgraphError("UNAUTHORIZED", `The token is ${problem}. Send it as "Authorization: Bearer TOKEN".`);
    }
  };
}

function isSameServer(origin: URL | undefined, target: URL): boolean {
  if (origin?.port !== target.port) return false;
  return origin.hostname === target.hostname || (isLoopback(origin.hostname) && isLoopback(target.hostname));
}

/** Gives a function that counts a request from an address, and throws once that has had its share of this second. */
export function rateCheck(perSecond: number): (address: string) => void {
  const counts = new Map<string, number>();
  let second = 0;
  return (address) => {
    const now = Math.floor(performance.now() / 1000);
    if (now !== second) counts.clear();
    second = now;
    const count = (counts.get(address) ?? 0) + 1;
    counts.set(address, count);
    if (count <= perSecond) return;
    throw new StepgraphError("RATE_LIMIT", `Over ${perSecond} requests a second (--max-rate). Try again in a second.`);
  };
}
