// The loop. What each stage does is in stages.ts; here is their order, and what is journalled between them.
import { StepgraphError } from "../../base/errors.js";
import { plain } from "../../tools/tool.js";
import { Halt } from "../guards.js";
import { exchangeOf, userMessage } from "../state/transcript.js";
import { arrange, type PlacedStage } from "./stages.js";
import type { Thread } from "./thread.js";

const MAX_SHRINKS = 4;

/** The fields of the stages' context that start anew in each turn. */
export const emptyTurn = () => ({
  request: { messages: [] },
  reply: undefined,
  text: "",
  calls: [],
  results: [],
  feedback: undefined,
  output: undefined,
  done: false,
});

/** Takes a thread from wherever it stands to its answer, or throws. */
export async function converse(thread: Thread): Promise<void> {
  const { state, context } = thread;
  if (state.checkpoint.turn === 0) {
    await runStages(thread, stagesOf(thread, "start"));
    state.commit({ turn: 1 }, { kind: "task", messages: [userMessage(context.input)] });
  }
  while (!state.checkpoint.done) await takeTurn(thread);
}

async function takeTurn(thread: Thread): Promise<void> {
  const { run, role, state, window, context } = thread;
  const stages = stagesOf(thread, "turn");
  const afterModel = stages.findIndex((stage) => stage.name === "model") + 1;
  const request = { messages: [], tools: (await window.fixedPrompt()).tools };
  Object.assign(context, emptyTurn(), { request, reply: run.ledger.reply(state.key("reply")) });

  if (!context.reply) await getReply(thread, stages.slice(0, afterModel));
  const { reply } = context;
  if (!reply) throw new StepgraphError("BAD_ARGUMENT", "The `model` stage must set `reply`.");
  context.text = reply.text;
  await runStages(thread, stages.slice(afterModel));

  const { text, calls, results, feedback, output, done } = context;
  const { checkpoint } = state;
  // With no tool message to say so, a small model takes a step's output for a remark of the user's.
  const cue = calls.length ? "That is the output of your code. Write the next step, or state the answer." : "Go on.";
  const next = feedback ?? (done || reply.toolCalls.length ? undefined : cue);
  state.commit(
    {
      turn: checkpoint.turn + (done ? 0 : 1),
      rejections: checkpoint.rejections + (feedback && !calls.length ? 1 : 0),
      answer: done ? text : text || checkpoint.answer,
      output: plain(output),
      done,
      calledTools: checkpoint.calledTools || reply.toolCalls.length > 0,
    },
    exchangeOf({ reply, calls, results, feedback: next }, role.options.model.acceptsImages),
  );
}

/** Runs the stages up to the model's. If the server finds the prompt too long, tries again with a smaller window. */
async function getReply(thread: Thread, stages: readonly PlacedStage[]): Promise<void> {
  const { run, state, window, context } = thread;
  for (let shrinks = 0; ; shrinks++) {
    try {
      await runStages(thread, stages);
      break;
    } catch (error) {
      if (!(error instanceof Halt && error.code === "MODEL_CONTEXT_TOO_LONG") || shrinks === MAX_SHRINKS) throw error;
      await window.shrink();
      context.request = { messages: [], tools: (await window.fixedPrompt()).tools };
    }
  }
  run.journal.transaction(() => {
    if (context.reply) run.ledger.recordReply(state.key("reply"), context.reply);
    window.calibrate(context.request, context.reply?.usage.inputTokens ?? 0);
  });
}

export const stagesOf = ({ role }: Thread, when: PlacedStage["when"]) =>
  arrange(role).filter((stage) => stage.when === when);

export async function runStages(thread: Thread, stages: readonly PlacedStage[]): Promise<void> {
  const { context, spans, emit } = thread;
  for (const { name, when, run } of stages) {
    if (when !== "end") context.signal.throwIfAborted();
    const start = performance.now();
    emit({ type: "stage-enter", stage: name });
    try {
      await spans.enter(`stage ${name}`, { "stepgraph.turn": context.turn }, async () => run(thread));
    } finally {
      emit({ type: "stage-exit", stage: name, durationMs: performance.now() - start });
    }
  }
}
