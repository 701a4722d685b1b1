// The built-in stages, in their order.
import { StepgraphError } from "../../base/errors.js";
import type { ModelDelta } from "../../models/types.js";
import { programText } from "../../tools/step-text.js";
import { digest, listed } from "../../tools/text.js";
import { type Compaction, compact } from "../context/compaction.js";
import { breach } from "../guards.js";
import { messagesOf } from "../state/transcript.js";
import { DELEGATE } from "../team/delegate.js";
import { evaluate } from "../team/evaluate.js";
import { followPlan } from "../team/planner.js";
import type { Role } from "../team/role.js";
import { makeCalls } from "./calls.js";
import { parse } from "./parse.js";
import { buildReport } from "./result.js";
import type { Thread } from "./thread.js";

export interface PlacedStage {
  readonly name: string;
  /** Once before the first turn, in each turn, or whenever the run ends or pauses. */
  readonly when: "start" | "turn" | "end";
  run(thread: Thread): void | Promise<void>;
}

type Stages = Record<string, PlacedStage["run"]>;

const START: Stages = {
  async input(thread) {
    const { run, role, context } = thread;
    const { task, signal } = context;
    const { files = [] } = run.input;
    const images = (role.options.model.acceptsImages && run.input.images) || [];
    const scope = run.conversation.settings.memoryScope;
    const pack = role.options.memory ? await run.host.memory.recall(task, { scope, signal }) : undefined;
    // A thread that joins work in progress has not seen the steps being made.
    const joins = thread.parent && (role.hasSteps || role.preset === "evaluator") && run.hasSession;
    const limit = Math.min(thread.window.tokens / 2, 12_000);
    const program = joins && (await thread.withSession((session) => programText(session, limit)));
    const texts = [
      task,
      files.length && `Files in the workspace: ${listed(files, 100)}`,
      pack?.text && `Notes from memory that may help:\n${pack.text}`,
      program && `The program so far:\n${program}`,
    ];
    thread.context.input = [...texts.flatMap((text) => (text ? [{ type: "text", text } as const] : [])), ...images];
  },
  plan: followPlan,
};

const compactionOf = ({ run, role, state, window, model, withSession }: Thread): Compaction => ({
  state,
  window,
  signal: run.signal,
  withSession: role.hasSteps ? withSession : undefined,
  async askModel(key, content) {
    const reply = await state.once(key, () => model.generate({ messages: [{ role: "user", content }] }));
    model.charge(key, reply.usage);
    return reply.text;
  },
});

const TURN: Stages = {
  async context(thread) {
    const event = thread.role.preset !== "minimal" && (await compact(compactionOf(thread)));
    if (event) thread.emit(event);
    thread.context.request.messages = messagesOf(thread.state.transcript.exchanges);
  },
  async "system-prompt"(thread) {
    thread.context.request.system = (await thread.window.fixedPrompt()).system;
  },
  guards(thread) {
    for (let guarded: Thread | undefined = thread; guarded; guarded = guarded.parent) {
      const found = breach(guarded.role.options.guards ?? {}, guarded.state.spending);
      if (found) guarded.context.stop(...found);
    }
  },
  cache({ context: { request } }) {
    // The second mark is where the last prompt ended, however many messages have come since.
    const marks = [request.messages.length - 1, request.messages.findLastIndex(({ role }) => role === "assistant") - 1];
    request.cacheSystem = true;
    request.messages = request.messages.map((message, at) =>
      marks.includes(at) ? { ...message, cache: true } : message,
    );
  },
  async model(thread) {
    const { listeners } = thread.run;
    const { request } = thread.context;
    const onDelta = (delta: ModelDelta) => {
      request.onDelta?.(delta);
      thread.emit(
        delta.type === "restart" ? { type: "reply-restart" } : { type: `${delta.type}-delta`, text: delta.text },
      );
    };
    const streams = listeners.hears("text-delta") || listeners.hears("reasoning-delta");
    thread.context.reply = await thread.model.generate({ ...request, ...(streams && { onDelta }) });
  },
  usage(thread) {
    if (thread.context.reply) thread.model.charge("reply", thread.context.reply.usage);
  },
  reasoning(thread) {
    // Local models often think aloud in tags. Code that they only consider there must not run.
    const [tagged = "", thought = ""] = /^\s*<think>(.*?)(?:<\/think>\s*|$)/s.exec(thread.context.text) ?? [];
    thread.context.text = thread.context.text.slice(tagged.length);
    const parts =
      thread.context.reply?.message.content.flatMap((part) => (part.type === "reasoning" ? part.text : [])) ?? [];
    const text = [...parts, thought].join("\n").trim();
    if (text) thread.emit({ type: "reasoning", text });
  },
  parse,
  tools(thread) {
    const first = thread.context.calls.findIndex((call) => call.name === DELEGATE);
    return makeCalls(thread, first < 0 ? thread.context.calls.length : first);
  },
  // It also makes the calls that follow a delegation, which may rely on its work.
  delegation: (thread) => makeCalls(thread, thread.context.calls.length),
  evaluation: evaluate,
  continue(thread) {
    const { feedback, calls } = thread.context;
    const { checkpoint } = thread.state;
    if (feedback && !calls.length && checkpoint.rejections >= (thread.role.options.maxRevisions ?? 2)) {
      thread.context.stop("answer-rejected", `The answer was not accepted. ${feedback}`);
    }
    thread.context.done = !calls.length && !feedback;
  },
  emit: (thread) => thread.emit({ type: "turn-end", text: thread.context.text, done: thread.context.done }),
};

const END: Stages = {
  memory({ run, role, state: { checkpoint }, context: { task, conversation } }) {
    const { memory } = role.options;
    if (!checkpoint.done || typeof memory !== "object" || !memory.rememberAnswers) return;
    const about = { id: digest(run.id), conversation, source: `conversation ${conversation}` };
    const scope = run.conversation.settings.memoryScope;
    run.host.memory.add(`Task: ${task}\nAnswer: ${checkpoint.answer}`, { ...about, scope });
  },
  async result(thread) {
    thread.context.report = await buildReport(thread);
  },
};

const LEFT_OUT_OF_MINIMAL = ["cache", "reasoning"];

/** The preset's stages, with the user's in their places. */
export function arrange({ preset, options }: Role): PlacedStage[] {
  const stages = Object.entries({ start: START, turn: TURN, end: END })
    .flatMap(([when, group]) => Object.entries(group).map(([name, run]) => ({ name, when, run }) as PlacedStage))
    .filter(({ name }) => preset !== "minimal" || !LEFT_OUT_OF_MINIMAL.includes(name));
  for (const stage of options.stages ?? []) {
    const { name, before, after } = stage;
    const at = stages.findIndex((placed) => placed.name === (before ?? after ?? name));
    const anchor = stages[at];
    const isNew = before !== undefined || after !== undefined;
    if (!anchor || (isNew && stages.some((placed) => placed.name === name))) {
      const names = stages.map((placed) => placed.name).join(", ");
      const rule = "take the name of a stage, or have a new name and go `before` or `after` one";
      throw new StepgraphError("BAD_ARGUMENT", `The stage ${JSON.stringify(name)} must ${rule}: ${names}.`);
    }
    const run = (thread: Thread) => stage.run(thread.context, async () => (isNew ? undefined : anchor.run(thread)));
    stages.splice(after === undefined ? at : at + 1, isNew ? 0 : 1, { name, when: anchor.when, run });
  }
  return stages;
}
