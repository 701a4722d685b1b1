import { execFile } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { frame, startModelServer } from "../support/model-server.js";

const assistant = (baseUrl: string, ...speech: string[]) =>
  promisify(execFile)(process.execPath, ["examples/spoken-assistant.mjs", baseUrl, "test-model", "Hi", ...speech], {
    env: { ...process.env, OPENAI_API_KEY: "none" },
  });

test("the first sentence is spoken before the model has written the rest", async () => {
  const speech = new EventEmitter();
  const server = createServer(async (request, response) => {
    const { input } = (await json(request)) as { input?: string };
    if (request.url === "/speech") {
      speech.emit("spoken");
      return void response.end(`<${input}>`);
    }
    const write = (...pieces: string[]) =>
      response.write(pieces.map((content) => frame({ choices: [{ delta: { content } }] })).join(""));
    response.writeHead(200, { "content-type": "text/event-stream" });
    write("[hap", "py] It costs 3.", "50 today. [s");
    await once(speech, "spoken");
    write("ad] It was [less] before!", "[thinking]Odd");
    response.end(frame({ choices: [{ delta: {}, finish_reason: "stop" }] }));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  expect(await assistant(url, `${url}/speech`)).toEqual({
    stdout: "<It costs 3.50 today.><It was [less] before!><Odd>",
    stderr: "avatar: happy\navatar: sad\navatar: thinking\nIt costs 3.50 today. It was [less] before!Odd\n",
  });
});

test("a command gets each sentence as its input", async () => {
  const server = await startModelServer(["--help me. $(No) way."]);
  expect((await assistant(server.url, "cat")).stdout).toBe("--help me.\n$(No) way.\n");
});
