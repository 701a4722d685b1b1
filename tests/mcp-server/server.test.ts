import { existsSync, writeFileSync } from "node:fs";
import { Client, type VersionNegotiationMode } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test, vi } from "vitest";
import { hasPython, need, python, tempFolder } from "../support/environment.js";

async function connect(args: string[], mode: VersionNegotiationMode = "legacy") {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const env = { OPENAI_API_KEY: "sk-test-secret" };
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: ["dist/src/cli/main.js", "mcp", ...args], env }),
  );
  onTestFinished(() => client.close());
  const call = async (name: string, given: Record<string, unknown> = {}, signal?: AbortSignal) => {
    const { content, isError } = await client.callTool({ name, arguments: given }, { signal, timeout: 150_000 });
    return { content, isError, text: content.map((part) => (part.type === "text" ? part.text : "")).join("") };
  };
  return { client, call };
}

test.for(["legacy", { pin: "2026-07-28" }] as const)(
  "a client of the era %j runs, edits and exports steps",
  async (mode) => {
    const { client, call } = await connect(["--workspace", tempFolder()], mode);
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual([
      "run_step",
      "edit_step",
      "remove_step",
      "inspect",
      "undo",
      "export",
      "peek",
      "rerun_step",
      "list_packages",
      "reset",
    ]);

    const [, second] = await Promise.all([
      call("run_step", { id: "x", source: "x = 20" }),
      call("run_step", { source: "print(x + 1)" }),
    ]);
    expect(second).toMatchObject({ isError: false, text: "Step s1 succeeded.\n21" });
    expect((await call("edit_step", { id: "x", source: "x = 41" })).text).toContain(
      "Re-ran: s1.\nStep s1 succeeded.\n42",
    );
    expect(await call("remove_step", { id: "x" })).toMatchObject({
      isError: true,
      text: expect.stringContaining("NameError"),
    });
    expect((await call("undo")).text).toContain("42");
    expect((await call("export")).text).toMatch(/x = 41.*print\(x \+ 1\)/s);
    expect(JSON.parse((await call("export", { format: "notebook", id: "x" })).text).cells).toHaveLength(1);
    expect(
      (await call("run_step", { source: "import os\nos.write(1, b'raw')\n'OPENAI_API_KEY' in os.environ" })).text,
    ).toMatch(/raw\nFalse/);
    expect([(await call("edit_step", { id: "no", source: "" })).isError, (await call("run_step")).isError]).toEqual([
      true,
      true,
    ]);
  },
);

test("the steps outlive the server, and a cancelled one is taken back", async () => {
  const workspace = tempFolder();
  const first = await connect(["--workspace", workspace]);
  await first.call("run_step", { id: "x", source: "x = 42" });
  const controller = new AbortController();
  const spinning = first.call(
    "run_step",
    { id: "spin", source: "open('began', 'w').close()\nwhile True: pass" },
    controller.signal,
  );
  await vi.waitFor(() => expect(existsSync(`${workspace}/began`)).toBe(true), 120_000);
  controller.abort();
  await expect(spinning).rejects.toThrow();
  expect((await first.call("inspect")).text).not.toContain("spin");
  await first.client.close();

  const second = await connect(["--workspace", workspace]);
  expect([(await second.call("run_step", { source: "x" })).text, existsSync(`${workspace}/began`)]).toEqual([
    "Step s1 succeeded.\n42",
    false,
  ]);
});

test("a figure comes back as an image", async (context) => {
  need(context, hasPython("matplotlib"), "CPython with matplotlib");
  const { call } = await connect(["--python", python, ...(process.env.CI ? [] : ["--no-sandbox"])]);
  const { content } = await call("run_step", {
    source: "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()",
  });
  expect(content.slice(0, 2)).toMatchObject([
    { type: "text" },
    { type: "image", mimeType: "image/png", data: expect.stringMatching(/^iVBOR/) },
  ]);
});

test.for(["legacy", { pin: "2026-07-28" }] as const)(
  "a client of the era %j gets structured results, progress, packages and, when asked for, actions",
  async (mode, context) => {
    need(context, hasPython("numpy"), "CPython with numpy");
    const workspace = tempFolder();
    const { client, call } = await connect(
      ["--python", python, "--no-sandbox", "--workspace", workspace, "--actions"],
      mode,
    );
    const source = "import os, time\nprint('epoch 1', flush=True)\nwhile not os.path.exists('go'): time.sleep(0.02)";
    const onprogress = ({ message }: { message?: string }) =>
      message === "epoch 1" && writeFileSync(`${workspace}/go`, "");
    const result = await client.callTool({ name: "run_step", arguments: { id: "long", source } }, { onprogress });
    expect(result.structuredContent).toMatchObject({
      id: "long",
      status: "success",
      text: expect.stringContaining("epoch 1"),
    });
    expect((await call("list_packages")).text).toMatch(/numpy \d/);
    expect((await call("shell", { command: "ls" })).text).toBe("go");
    expect(await call("run_step", { source: "1", nmae: "x" })).toMatchObject({
      isError: true,
      text: expect.stringContaining("nmae"),
    });
  },
);
