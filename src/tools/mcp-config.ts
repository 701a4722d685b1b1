import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { parseEnv } from "node:util";
import jsonc from "jsonc-parser";
import * as z from "zod";
import { messageOf, StepgraphError } from "../base/errors.js";

/** One entry of the usual `mcpServers` JSON. It has a `command` or a `url`. */
export interface McpServerConfig {
  readonly command?: string;
  readonly args?: readonly string[];
  /** Added to the few variables, such as `PATH` and `HOME`, that a server inherits. */
  readonly env?: Readonly<Record<string, string>>;
  /** A file of `NAME=value` lines for a server with a `command`. `env` takes precedence. */
  readonly envFile?: string;
  readonly cwd?: string;
  /** Streamable HTTP, or SSE if the path ends in `/sse` or `type` is `sse`. */
  readonly url?: string;
  readonly type?: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** The server's own names of the tools to offer. All of them when omitted. */
  readonly allowedTools?: readonly string[];
  /** For all its tools, or for those named. */
  readonly needsApproval?: boolean | readonly string[];
  /** For connecting, and for how long a call may go without a result or a report of progress. Default 60,000. */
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
      envFile: z.string().min(1).optional(),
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

/** Checks the servers, reading them first if given a file. Only a file's `${...}` variables are filled in. */
export function readMcpServers(source: string | McpServers, workspace?: string): McpServers {
  const where = typeof source === "string" ? source : "mcpServers";
  try {
    const folder = typeof source === "string" ? projectOf(source, workspace) : process.cwd();
    const parsed = servers.safeParse(typeof source === "string" ? readFile(source, folder) : source);
    if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
    const enabled = Object.entries(parsed.data).filter(([, server]) => !server.disabled);
    return Object.fromEntries(enabled.map(([name, server]) => [name, withEnvFile(server, folder)]));
  } catch (cause) {
    throw new StepgraphError("BAD_MCP_CONFIG", `Cannot use ${where}: ${messageOf(cause)}`, { cause });
  }
}

/** What `${workspaceFolder}` stands for. Editors keep the file in a folder of their own, inside the project. */
function projectOf(file: string, workspace: string | undefined): string {
  const folder = path.dirname(path.resolve(file));
  const parent = path.dirname(folder);
  const inProject = /^\.(vscode|cursor)$/.test(path.basename(folder)) && parent !== homedir();
  return inProject ? parent : path.resolve(workspace ?? folder);
}

const readText = (file: string): string => new TextDecoder().decode(readFileSync(file));

function withEnvFile({ envFile, ...server }: McpServerConfig, folder: string): McpServerConfig {
  if (envFile === undefined || !server.command) return server;
  const fromFile = parseEnv(readText(path.resolve(folder, envFile))) as Record<string, string>;
  return { ...server, env: { ...fromFile, ...server.env } };
}

function readFile(file: string, folder: string): unknown {
  const text = readText(file);
  if (text.includes("\0")) throw new Error("it is not UTF-8 text. Save it as UTF-8.");
  const errors: jsonc.ParseError[] = [];
  const json = jsonc.parse(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first) {
    const line = text.slice(0, first.offset).split("\n").length;
    throw new Error(`line ${line} is not valid JSON (${jsonc.printParseErrorCode(first.error)}).`);
  }
  const entries = Object.entries<McpServerConfig>(json?.mcpServers ?? json?.servers ?? json ?? {});
  const enabled = Object.fromEntries(entries.filter(([, server]) => !server?.disabled));
  const fill = (value: string) => value.replace(/\$\{([^}]*)\}/g, (_, variable: string) => valueFor(variable, folder));
  return JSON.parse(JSON.stringify(enabled), (_, value) => (typeof value === "string" ? fill(value) : value));
}

/** Throws for a variable without a value, which the server would otherwise get as if it were a key or a path. */
function valueFor(variable: string, folder: string): string {
  const ofEditors = new Map([
    ["workspaceFolder", folder],
    ["workspaceFolderBasename", path.basename(folder)],
    ["userHome", homedir()],
    ["pathSeparator", path.sep],
    ["/", path.sep],
  ]);
  const [, name, fallback] = /^(?:env:)?(\w+)(?::-(.*))?$/s.exec(variable) ?? [];
  const value = (name === undefined ? undefined : process.env[name]) ?? ofEditors.get(variable) ?? fallback;
  if (value !== undefined) return value;
  if (name !== undefined) throw new Error(`the environment variable ${name} is not set`);
  throw new Error(
    `\${${variable}} cannot be filled in here. Put the value in an environment variable, and write \${NAME}.`,
  );
}
