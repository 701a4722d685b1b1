import { readFileSync } from "node:fs";
import * as z from "zod";
import { messageOf, StepgraphError } from "../base/errors.js";

/** One entry of the usual `mcpServers` JSON. It has a `command` or a `url`. */
export interface McpServerConfig {
  readonly command?: string;
  readonly args?: readonly string[];
  /** Added to the few variables, such as `PATH` and `HOME`, that a server inherits. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  /** Streamable HTTP, or SSE if the path ends in `/sse` or `type` is `sse`. */
  readonly url?: string;
  readonly type?: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** The server's own names of the tools to offer. All of them when omitted. */
  readonly allowedTools?: readonly string[];
  /** For all its tools, or for those named. */
  readonly needsApproval?: boolean | readonly string[];
  /** For connecting and for each call. Default 60,000. */
  readonly timeoutMs?: number;
  readonly disabled?: boolean;
}

export type McpServers = Readonly<Record<string, McpServerConfig>>;

const strings = z.record(z.string(), z.string());
const servers = z.record(
  z.string(),
  z
    .object({
      command: z.string().min(1).optional(),
      args: z.array(z.string()).optional(),
      env: strings.optional(),
      cwd: z.string().optional(),
      url: z.url({ protocol: /^https?$/ }).optional(),
      type: z.string().optional(),
      headers: strings.optional(),
      allowedTools: z.array(z.string()).optional(),
      needsApproval: z.union([z.boolean(), z.array(z.string())]).optional(),
      timeoutMs: z.number().positive().optional(),
      disabled: z.boolean().optional(),
    })
    .refine(({ command, url, disabled }) => disabled || !command !== !url, "needs either `command` or `url`"),
);

/** Checks the servers, reading them first if given a file. In a file, `${NAME}` stands for an environment variable. */
export function readMcpServers(source: string | McpServers): McpServers {
  const where = typeof source === "string" ? source : "mcpServers";
  try {
    const parsed = servers.safeParse(typeof source === "string" ? readFile(source) : source);
    if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
    return Object.fromEntries(Object.entries(parsed.data).filter(([, server]) => !server.disabled));
  } catch (cause) {
    throw new StepgraphError("BAD_MCP_CONFIG", `Cannot use ${where}: ${messageOf(cause)}`, { cause });
  }
}

function readFile(file: string): unknown {
  const json = JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
  const entries = Object.entries<McpServerConfig>(json?.mcpServers ?? json?.servers ?? json);
  const enabled = Object.fromEntries(entries.filter(([, server]) => !server?.disabled));
  return JSON.parse(JSON.stringify(enabled), (_, value) => (typeof value === "string" ? expand(value) : value));
}

function expand(text: string): string {
  return text.replace(/\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g, (_, name: string, fallback?: string) => {
    const value = process.env[name] ?? fallback;
    if (value === undefined) throw new Error(`the environment variable ${name} is not set`);
    return value;
  });
}
