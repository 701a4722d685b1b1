// The thread in which the JavaScript kernel serves requests.
import { inspect } from "node:util";
import { workerData } from "node:worker_threads";
import type { Method } from "../protocol.js";
import { Channel, forbidWorkersIfConfined, type Server } from "./channel.js";
import { readFrame } from "./socket.js";

const channel = new Channel(workerData as Int32Array);
forbidWorkersIfConfined();
try {
  const { createServer } = (await import(new URL("../javascript/server.js", import.meta.url).href)) as {
    createServer(channel: Channel): Server | Promise<Server>;
  };
  const server = await createServer(channel);
  channel.send("ready", null);
  for (;;) {
    const { body, parts } = readFrame();
    const { method, params } = body as { method: Method; params: unknown };
    channel.send("reply", await server.handle(method, params, parts));
  }
} catch (error) {
  channel.send("failure", inspect(error));
}
