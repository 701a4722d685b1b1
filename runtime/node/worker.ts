// The thread in which a Node kernel serves requests.
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { workerData } from "node:worker_threads";
import type { Frame } from "../frames.js";
import type { Method } from "../protocol.js";
import { Channel, type Server } from "./channel.js";
import type { WorkerData } from "./shared.js";
import { readFrame } from "./socket.js";

const { entry, flags } = workerData as WorkerData;
const channel = new Channel(flags);
try {
  const { createServer } = (await import(pathToFileURL(entry).href)) as {
    createServer(channel: Channel, boot: Frame): Server | Promise<Server>;
  };
  const server = await createServer(channel, readFrame());
  channel.send("ready", null);
  for (;;) {
    const { body, parts } = readFrame();
    const { method, params } = body as { method: Method; params: unknown };
    channel.send("reply", await server.handle(method, params, parts));
  }
} catch (error) {
  channel.send("failure", inspect(error));
}
