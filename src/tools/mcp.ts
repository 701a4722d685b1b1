import type { CallToolResult, Client, Transport } from "@modelcontextprotocol/client";
import { messageOf, StepgraphError } from "../base/errors.js";
import { untilAborted } from "../base/waiting.js";
import type { InputPart } from "../models/types.js";
import type { McpServerConfig } from "./mcp-config.js";
import { digest, jsonText } from "./text.js";
import { type Tool, ToolResult } from "./tool.js";
import { packageVersion } from "./version.js";

/** One MCP server. It is connected on first use, and again after the connection drops. */
export class McpConnection {
  readonly #name: string;
  readonly #config: McpServerConfig;
  readonly #timeout: number;
  #connection: Promise<{ client: Client; transport: Transport }> | undefined;
  #tools: Promise<Tool[]> | undefined;
  #stderr = "";

  constructor(name: string, config: McpServerConfig) {
    this.#name = name;
    this.#config = config;
    this.#timeout = config.timeoutMs ?? 60_000;
  }

  /** Listed once, so that the prompt stays the same. Each is named `<server>_<tool>`. */
  tools(): Promise<Tool[]> {
    this.#tools ??= this.#list().catch((cause) => {
      this.#tools = undefined;
      const said = this.#stderr.trim() && `\nIt printed: ${this.#stderr.trim()}`;
      const message = `Cannot use the MCP server "${this.#name}": ${messageOf(cause)}${said}`;
      throw new StepgraphError("MCP_UNAVAILABLE", message, { cause });
    });
    return this.#tools;
  }

  async close(): Promise<void> {
    const open = await this.#connection?.catch(() => undefined);
    this.#connection = undefined;
    if (!open) return;
    // An HTTP server keeps a session until it is told. One that is gone or silent must not hold up the closing.
    const told = (open.transport as { terminateSession?(): Promise<void> }).terminateSession?.().catch(() => {});
    await Promise.race([told, new Promise((resolve) => setTimeout(resolve, 2000).unref())]);
    await open.client.close();
  }

  async #list(): Promise<Tool[]> {
    const { client } = await this.#connect();
    const { tools } = await client.listTools(undefined, { timeout: this.#timeout });
    const { allowedTools, needsApproval = false } = this.#config;
    // A misspelt name would otherwise leave a tool unguarded without a word.
    const named = [...(allowedTools ?? []), ...(typeof needsApproval === "boolean" ? [] : needsApproval)];
    const unknown = named.filter((name) => !tools.some((offered) => offered.name === name));
    if (unknown.length) throw new Error(`it has no tool named ${unknown.join(", ")}`);

    const taken = new Set<string>();
    return tools
      .filter(({ name }) => allowedTools?.includes(name) ?? true)
      .map(({ name, description, inputSchema }) => {
        let local = `${this.#name}_${name}`.replace(/\W/g, "_");
        if (local.length > 64 || taken.has(local)) local = `${local.slice(0, 55)}_${digest(name).slice(0, 8)}`;
        taken.add(local);
        return {
          name: local,
          description: description ?? name,
          parameters: { properties: {}, ...inputSchema },
          needsApproval: typeof needsApproval === "boolean" ? needsApproval : needsApproval.includes(name),
          run: async (args, context) => {
            const { client } = await this.#connect();
            const call = { name, arguments: args as Record<string, unknown> };
            // A server reports progress only to a client that listens for it.
            const limit = { timeout: this.#timeout, resetTimeoutOnProgress: true, onprogress() {} };
            return toResult(await client.callTool(call, { signal: context?.signal, ...limit }));
          },
        };
      });
  }

  #connect() {
    if (this.#connection) return this.#connection;
    const drop = () => {
      if (this.#connection === connection) this.#connection = undefined;
    };
    const connection = this.#open(drop);
    connection.catch(drop);
    this.#connection = connection;
    return connection;
  }

  async #open(onClose: () => void) {
    const sdk = await import("@modelcontextprotocol/client");
    const { command, args = [], env, cwd, url, type, headers } = this.#config;
    const isSse = url !== undefined && (type === "sse" || /\/sse\/?$/.test(new URL(url).pathname));
    let transport: Transport;
    if (url === undefined) {
      const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
      const stdio = new StdioClientTransport({ command: command as string, args: [...args], env, cwd, stderr: "pipe" });
      stdio.stderr?.on("data", (chunk) => {
        this.#stderr = (this.#stderr + chunk).slice(-1000);
      });
      transport = stdio;
    } else {
      const Http = isSse ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
      transport = new Http(new URL(url), { requestInit: { headers } });
    }
    // SSE is older than the era without `initialize`. Some old stdio servers never answer the probe for it.
    const probe = { timeoutMs: url === undefined ? Math.min(this.#timeout, 10_000) : this.#timeout };
    const client = new sdk.Client(
      { name: "stepgraph", version: packageVersion() },
      { versionNegotiation: { mode: isSse ? "legacy" : "auto", probe } },
    );
    try {
      // The SDK's own limit does not cover the opening of an event stream.
      await untilAborted(
        client.connect(transport, { timeout: this.#timeout }),
        AbortSignal.timeout(Math.ceil(this.#timeout + probe.timeoutMs)),
      );
    } catch (error) {
      await transport.close().catch(() => {});
      throw error;
    }
    client.onclose = onClose;
    return { client, transport };
  }
}

function toResult({ content = [], structuredContent, isError }: CallToolResult): ToolResult {
  const parts = content.map((block, index): InputPart => {
    if (block.type === "image") return { type: "image", mediaType: block.mimeType, data: block.data };
    return { type: "text", text: (index ? "\n" : "") + textOfBlock(block) };
  });
  if (!parts.length) parts.push({ type: "text", text: jsonText(structuredContent) });
  return new ToolResult(parts, { isError, value: structuredContent });
}

function textOfBlock(block: CallToolResult["content"][number]): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[${block.name}: ${block.uri}]`;
  if (block.type !== "resource") return `[${block.mimeType}, not shown]`;
  return "text" in block.resource ? block.resource.text : `[${block.resource.uri}, binary, not shown]`;
}
