// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of a config file.
import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test, vi } from "vitest";
import { readMcpServers } from "../../src/tools/mcp-config.js";
import { tempFolder } from "../support/environment.js";

function write(folder: string, name: string, text: string): string {
  const file = path.join(folder, name);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

test("an editor's file is read, with its comments, its variables and an envFile", () => {
  const project = tempFolder();
  vi.stubEnv("TEST_MCP_TOKEN", "$& ${kept}");
  write(project, ".env", '\ufeffA=from file\r\n# a comment\r\nexport B="two words"\r\n');
  const text = `\ufeff{
    // Servers
    "inputs": [{ "id": "key", "default": "\${input:other}" }],
    "servers": {
      "mine": {
        "command": "node", /* no shell */
        "args": ["\${workspaceFolder}\${/}server.js", "http://a//b", "\${TEST_MCP_UNSET:-none}",],
        "env": { "A": "\${env:TEST_MCP_TOKEN}" },
        "envFile": ".env",
      },
      "off": { "url": "\${input:key}", "disabled": true },
    },
  }`;
  expect(readMcpServers(write(project, ".vscode/mcp.json", text), tempFolder())).toEqual({
    mine: {
      command: "node",
      args: [path.join(project, "server.js"), "http://a//b", "none"],
      env: { A: "$& ${kept}", B: "two words" },
    },
  });
});

test("outside of an editor's folder, the workspace folder is the agent's, or else the file's", () => {
  const [folder, workspace] = [tempFolder(), tempFolder()];
  const file = write(folder, "mcp.json", '{"mine": {"command": "${workspaceFolder}"}}');
  expect([workspace, undefined].map((given) => readMcpServers(file, given).mine?.command)).toEqual([workspace, folder]);
});

test.each([
  ['{"a": {"command": "x", "env": {"KEY": "${input:api-key}"}}}', "${input:api-key} cannot be filled in"],
  ['{"a": {"command": "${TEST_MCP_UNSET}"}}', "TEST_MCP_UNSET is not set"],
  ['{"a": {"command": "x", "envFile": "absent.env"}}', "absent.env"],
  ['{"a": {\n"command" "x"}}', "line 2 is not valid JSON (ColonExpected)"],
])("%s is refused", (text, why) => {
  expect(() => readMcpServers(write(tempFolder(), "mcp.json", text))).toThrow(why);
});
