import { execFile } from "node:child_process";
import { type IncomingMessage, request } from "node:http";
import { promisify } from "node:util";
import { expect, onTestFinished, type TestContext } from "vitest";
import { bubblewrapFault } from "../../runtime/sandbox/bubblewrap.js";
import { packagePath } from "../../src/base/package-root.js";
import { DEFAULT_LIMITS, type ServerLimits } from "../../src/server/limits.js";
import { type ServerOptions, startServer } from "../../src/server/server.js";
import { Project, until } from "../cli/support.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";

export const TOKEN = "test-token";

// biome-ignore lint/suspicious/noExplicitAny: tests check the shape.
type Json = any;

/** Sends paths and headers as they are given, which `fetch` does not. */
export class Api {
  constructor(readonly url: string) {}

  open(method: string, path: string, body?: unknown, headers: Record<string, string> = {}): Promise<IncomingMessage> {
    const { hostname, port } = new URL(this.url);
    return new Promise((resolve, reject) => {
      request({ hostname, port, method, path, headers: { authorization: `Bearer ${TOKEN}`, ...headers } }, resolve)
        .on("error", reject)
        .end(body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    });
  }

  async send(...args: Parameters<Api["open"]>): Promise<{ status?: number; body: Json }> {
    const response = await this.open(...args);
    const text = Buffer.concat(await response.toArray()).toString();
    const isJson = response.headers["content-type"] === "application/json";
    return { status: response.statusCode, body: isJson ? JSON.parse(text) : text };
  }

  /** The body of an answer that must be a success. */
  async ok(...args: Parameters<Api["open"]>): Promise<Json> {
    const { status, body } = await this.send(...args);
    expect(status, JSON.stringify(body)).toBeLessThan(300);
    return body;
  }

  async refusal(...args: Parameters<Api["open"]>): Promise<[number | undefined, string]> {
    const { status, body } = await this.send(...args);
    return [status, body.error?.code];
  }

  /** Makes a session with these steps, and gives its path. */
  async session(steps: Record<string, string> = {}, settings = {}): Promise<string> {
    const path = `/sessions/${(await this.ok("POST", "/sessions", settings)).id}`;
    for (const [id, source] of Object.entries(steps)) await this.ok("POST", `${path}/steps`, { id, source });
    return path;
  }

  async get(session: string, name: string): Promise<unknown> {
    return (await this.ok("GET", `${session}/variables/${name}`)).value;
  }

  /** Resolves when the step's code is running. */
  executing(session: string, id: string): Promise<void> {
    return until(async () => (await this.ok("GET", `${session}/steps/${id}`)).status).toBe("executing");
  }
}

export async function* messagesOf(response: IncomingMessage): AsyncGenerator<[type: string, data: Json]> {
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const blocks = (text + chunk).split("\n\n");
    text = blocks.pop() ?? "";
    for (const [, type, data] of blocks.map((block) => /^event: (.*)\ndata: ([^\n]*)$/.exec(block) ?? [])) {
      if (type && data) yield [type, JSON.parse(data)];
    }
  }
}

export function needContainedPython(context: TestContext, ...packages: string[]): void {
  need(context, hasPython(...packages) && !bubblewrapFault(), ["CPython", "bubblewrap", ...packages].join(", "));
}

/** A server in this process, on CPython. */
export async function serve(
  context: TestContext,
  { limits, session, ...options }: Partial<Omit<ServerOptions, "limits">> & { limits?: Partial<ServerLimits> } = {},
) {
  needContainedPython(context);
  const stateDir = options.stateDir ?? tempFolder();
  const server = await startServer({
    ...{ host: "127.0.0.1", port: 0, allowedHosts: [], token: TOKEN, stateDir, ...options },
    session: { runtime: "cpython", python, sandbox: "required", ...session },
    limits: { ...DEFAULT_LIMITS, ...limits },
  });
  onTestFinished(() => server.close());
  return Object.assign(new Api(server.url), { stateDir });
}

/** The built command, in a process of its own. */
export async function serveCommand(args: string[], env: Record<string, string> = {}, project = new Project()) {
  const started = project.start(["serve", ...args], { STEPGRAPH_TOKEN: TOKEN, TMPDIR: project.folder, ...env });
  const failed = started.ended.then(({ stderr }) => started.output.stdout || Promise.reject(new Error(stderr)));
  await Promise.race([until(() => started.output.stdout).toContain("\n"), failed]);
  return { ...started, project, api: new Api(started.output.stdout.split("\n")[0] as string) };
}

/** Runs tests of the Python client, which use the built command. None may be skipped. */
export async function expectPytestToPass(interpreter: string, ...args: string[]): Promise<void> {
  const running = promisify(execFile)(interpreter, ["-m", "pytest", "-q", ...args], {
    cwd: packagePath("clients/python"),
  });
  const { stdout, stderr } = await running.catch((error) => error);
  expect(stdout + stderr).toMatch(/^\d+ passed(, \d+ (deselected|warnings?))* in /m);
}
