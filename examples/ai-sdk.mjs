// stepgraph's step tools inside the loop of Vercel's AI SDK.
//   node examples/ai-sdk.mjs BASE_URL MODEL "TASK"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, tool } from "ai";
import { Session } from "stepgraph";
import { stepTools } from "stepgraph/agent";

const [baseURL, model, prompt] = process.argv.slice(2);
if (!prompt) {
  console.error('Usage: node examples/ai-sdk.mjs BASE_URL MODEL "TASK"');
  process.exit(2);
}

const session = await Session.open({ timeoutMs: 60_000 });
const tools = stepTools(session).map(({ name, description, parameters, run }) => [
  name,
  tool({
    description,
    inputSchema: parameters,
    execute: async (args, { abortSignal }) => (await run(args, { signal: abortSignal })).text,
  }),
]);

try {
  const { text } = await generateText({
    model: createOpenAICompatible({ name: "server", baseURL, apiKey: process.env.OPENAI_API_KEY })(model),
    tools: Object.fromEntries(tools),
    stopWhen: stepCountIs(20),
    system: "Solve the task in Python steps. To correct a step, edit it.",
    prompt,
  });
  console.log(text);
  for (const { id, stdout } of session.steps()) console.log(`${id}: ${stdout.trim()}`);
} finally {
  await session.close();
}
