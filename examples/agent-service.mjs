// One agent for many users, over HTTP. It listens on loopback and has no login: put your own in front of it.
//   node examples/agent-service.mjs BASE_URL MODEL [PORT]
//
//   POST   /conversations/ID         {"task": "…"}        streams the run's events, one JSON object a line
//   POST   /conversations/ID/TICKET  {"approved": true}   answers a ticket, and streams the rest of the run
//   DELETE /conversations/ID
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Agent, tool } from "stepgraph/agent";
import { createModel } from "stepgraph/models";
import * as z from "zod";

const [baseUrl, model, port = 8787] = process.argv.slice(2);
if (!model) {
  console.error("Usage: node examples/agent-service.mjs BASE_URL MODEL [PORT]");
  process.exit(2);
}

const announce = tool({
  name: "announce",
  description: "Post a message on the service's console.",
  parameters: z.object({ message: z.string() }),
  needsApproval: true,
  run: ({ message }) => console.log(`Announcement: ${JSON.stringify(message)}`),
});
const agent = new Agent({
  model: createModel({ model, baseUrl }),
  tools: [announce],
  installPackages: false,
  pool: { maxKernels: 4 },
  guards: { maxTurns: 50 },
});

async function handle(request, response) {
  const [, root, conversation, ticket] = request.url.split("/");
  if (root !== "conversations" || !conversation) return response.writeHead(404).end();
  if (request.method === "DELETE")
    return response.writeHead((await agent.deleteConversation(conversation)) ? 204 : 404).end();
  // A web page cannot send this type to another origin unasked.
  if (request.headers["content-type"] !== "application/json") return response.writeHead(415).end();

  const disconnected = new AbortController();
  response.on("close", () => disconnected.abort());
  const options = {
    signal: disconnected.signal,
    onEvent: (event) => event.type.startsWith("stage-") || response.write(`${JSON.stringify(event)}\n`),
  };
  const { task, approved, reason } = await json(request);
  response.setHeader("content-type", "application/x-ndjson");
  if (ticket) {
    const run = agent
      .conversations()
      .find(({ id }) => id === conversation)
      ?.runs.at(-1).id;
    if (!agent.approvals().some((open) => open.id === ticket && open.run === run)) return response.writeHead(404).end();
    agent.approve(ticket, { approved, reason });
    await agent.resume(run, options);
  } else {
    // Only text: a task given as an object could name files on this machine.
    await agent.run({ text: task }, { ...options, conversation });
  }
  response.end();
}

const server = createServer((request, response) =>
  handle(request, response).catch((error) => {
    if (!response.headersSent) response.statusCode = 400;
    response.end(`${JSON.stringify({ type: "error", message: error.message })}\n`);
  }),
);
server.listen(port, "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${server.address().port}`));
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => agent.close().then(() => server.close()));
agent.on("result", ({ conversation, report }) => console.log(`${conversation}: ${report.status}`));
