// The loop. What each stage does is in stages.ts; here is their order, and what is journalled between them.
import { StepgraphError } from "../base/errors.js";
import { estimateTokens } from "../models/usage.js";
import { plain } from "../tools/tool.js";
import { inSpan } from "./events.js";
import { Halt } from "./guards.js";
import type { PlacedStage } from "./stages.js";
import type { Thread } from "./thread.js";
import { exchangeOf, userMessage } from "./transcript.js";

const MAX_SHRINKS = 4;
const MAX_SCALE = 3;

/** Takes a thread from wherever it stands to its answer, or throws. */
export async function converse(thread: Thread): Promise<void> {
  if (thread.turn === 0) {
    await runStages(thread, stagesOf(thread, "start"));
    thread.commit({ turn: 1 }, { kind: "task", messages: [userMessage(thread.input)] });
  }
  while (!thread.checkpoint.done) await takeTurn(thread);
}

async function takeTurn(thread: Thread): Promise<void> {
  const stages = stagesOf(thread, "turn");
  const afterModel = stages.findIndex((stage) => stage.name === "model") + 1;
  const { ledger } = thread.run;
  const { tools } = await thread.fixedPrompt();
  const blank = { request: { messages: [], tools }, text: "", calls: [], results: [], done: false };
  Object.assign(thread, blank, { reply: ledger.reply(thread.key("reply")), feedback: undefined, output: undefined });

  if (!thread.reply) await getReply(thread, stages.slice(0, afterModel));
  const { reply } = thread;
  if (!reply) throw new StepgraphError("BAD_ARGUMENT", "The `model` stage must set `reply`.");
  thread.text = reply.text;
  await runStages(thread, stages.slice(afterModel));

  const { text, calls, results, feedback, output, done, checkpoint } = thread;
  // With no tool message to say so, a small model takes a step's output for a remark of the user's.
  const cue = calls.length ? "That is the output of your code. Write the next step, or state the answer." : "Go on.";
  const next = feedback ?? (done || reply.toolCalls.length ? undefined : cue);
  thread.commit(
    {
      turn: thread.turn + (done ? 0 : 1),
      rejections: checkpoint.rejections + (feedback && !calls.length ? 1 : 0),
      answer: done ? text : text || checkpoint.answer,
      output: plain(output),
      done,
    },
    exchangeOf({ reply, calls, results, feedback: next }, thread.role.options.model.acceptsImages),
  );
}

/** If the server finds the prompt too long, its word overrules the window that was assumed. */
async function getReply(thread: Thread, stages: readonly PlacedStage[]): Promise<void> {
  for (let shrinks = 0; ; shrinks++) {
    try {
      await runStages(thread, stages);
      break;
    } catch (error) {
      if (!(error instanceof Halt && error.code === "MODEL_CONTEXT_TOO_LONG") || shrinks === MAX_SHRINKS) throw error;
      const size = (await thread.measure())(thread.transcript.exchanges);
      thread.checkpoint = { ...thread.checkpoint, window: Math.floor(Math.min(size, thread.window) * 0.85) };
      thread.request = { messages: [], tools: (await thread.fixedPrompt()).tools };
    }
  }
  const counted = (thread.reply?.usage.inputTokens ?? 0) / Math.max(1, estimateTokens(thread.request));
  const scale = Math.min(Math.max(counted, 1), MAX_SCALE);
  thread.run.journal.transaction(() => {
    if (thread.reply) thread.run.ledger.recordReply(thread.key("reply"), thread.reply);
    thread.commit({ scale });
  });
}

export const stagesOf = (thread: Thread, when: PlacedStage["when"]) =>
  thread.role.stages.filter((stage) => stage.when === when);

export async function runStages(thread: Thread, stages: readonly PlacedStage[]): Promise<void> {
  const outside = thread.trace;
  for (const { name, when, run } of stages) {
    if (when !== "end") thread.signal.throwIfAborted();
    const start = performance.now();
    thread.emit({ type: "stage-enter", stage: name });
    try {
      await inSpan(outside, `stage ${name}`, { "stepgraph.turn": thread.turn }, async (_, inside) => {
        thread.trace = inside;
        await run(thread);
      });
    } finally {
      thread.trace = outside;
      thread.emit({ type: "stage-exit", stage: name, durationMs: performance.now() - start });
    }
  }
}
