// An assistant that speaks each sentence as soon as the model has written it, and tells an avatar how it feels.
//   node examples/spoken-assistant.mjs BASE_URL MODEL "QUESTION" SPEECH_URL | mpv -
//   node examples/spoken-assistant.mjs BASE_URL MODEL "QUESTION" espeak --stdin
// SPEECH_URL is an endpoint like OpenAI's /v1/audio/speech. SPEECH_KEY, SPEECH_MODEL and SPEECH_VOICE go with it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Agent } from "stepgraph/agent";
import { createModel } from "stepgraph/models";

const EMOTIONS = ["neutral", "happy", "sad", "surprised", "thinking"];
const TAG = new RegExp(`\\[(${EMOTIONS.join("|")})\\] *`, "g");
const segmenter = new Intl.Segmenter(undefined, { granularity: "sentence" });

/** Speaks a reply that comes in pieces, one sentence after another, while the model goes on writing. */
function narrator({ speak, onEmotion }, signal) {
  let unspoken = "";
  let queue = Promise.resolve();

  function say(sentence) {
    queue = queue.then(async () => {
      signal.throwIfAborted();
      for (const [, emotion] of sentence.matchAll(TAG)) await onEmotion(emotion);
      const words = sentence.replace(TAG, "").trim();
      if (words) await speak(words, signal);
    });
    // `finish` reports a failure. Until then it must not count as unhandled.
    queue.catch(() => {});
  }

  return {
    hear(delta) {
      // The stream broke and starts again. What was spoken cannot be taken back, but the rest can.
      if (delta.type === "restart") unspoken = "";
      if (delta.type !== "text") return;
      // The segmenter would leave the "[" of "Hi![happy]" with the sentence before.
      unspoken = (unspoken + delta.text).replace(/([!?。！？])\[/g, "$1 [").replace(/\.( *)\[/g, ".\n[");
      const sentences = Array.from(segmenter.segment(unspoken), ({ segment }) => segment);
      // A sentence is known to be whole only when the next one has begun.
      unspoken = sentences.pop() ?? "";
      for (const sentence of sentences) say(sentence);
    },
    finish() {
      say(unspoken);
      return queue;
    },
  };
}

/** `speak(text, signal)` resolves when a sentence has been said. `onEmotion(name)` comes just before its sentence. */
const spokenStages = (voice) => [
  {
    name: "model",
    async run(context, builtIn) {
      const { hear, finish } = narrator(voice, context.signal);
      context.request.onDelta = hear;
      await builtIn();
      await finish();
    },
  },
  {
    name: "remove-tags",
    after: "reasoning",
    run(context) {
      context.text = context.text.replace(TAG, "").trim();
    },
  },
];

/** Writes the audio to stdout. */
const speechEndpoint = (url) => async (input, signal) => {
  const { SPEECH_KEY: key, SPEECH_MODEL: model = "tts-1", SPEECH_VOICE: voice = "alloy" } = process.env;
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ model, voice, input }), signal });
  if (!response.ok) throw new Error(`The speech endpoint answered ${response.status}: ${await response.text()}`);
  for await (const chunk of response.body) process.stdout.write(chunk);
};

/** The sentence goes to the command's standard input, where it cannot be taken for an option. */
const speechCommand = (command, args) => async (text, signal) => {
  const child = spawn(command, args, { stdio: ["pipe", "inherit", "inherit"], signal });
  child.stdin.on("error", () => {}).end(`${text}\n`);
  const [status] = await once(child, "close");
  if (status !== 0) throw new Error(`${command} ended with status ${status}.`);
};

const [baseUrl, model, question, speech, ...args] = process.argv.slice(2);
if (!speech) {
  console.error('Usage: node examples/spoken-assistant.mjs BASE_URL MODEL "QUESTION" SPEECH_URL|COMMAND...');
  process.exit(2);
}

const agent = new Agent({
  model: createModel({ model, baseUrl }),
  preset: "chat",
  instructions: `Your words are read aloud, so write plain sentences. When your mood changes, start the sentence with one of ${EMOTIONS.map((name) => `[${name}]`).join(", ")}.`,
  stages: spokenStages({
    speak: /^https?:/.test(speech) ? speechEndpoint(speech) : speechCommand(speech, args),
    // An avatar would change its face here.
    onEmotion: (emotion) => console.error(`avatar: ${emotion}`),
  }),
});
try {
  const { status, answer, reason } = await agent.run(question);
  console.error(status === "completed" ? answer : reason.message);
  process.exitCode = status === "completed" ? 0 : 1;
} finally {
  await agent.close();
}
