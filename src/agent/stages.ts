// The built-in stages, in their order.
import { StepgraphError } from "../base/errors.js";
import type { ModelDelta } from "../models/types.js";
import { programText } from "../tools/step-text.js";
import { digest, listed } from "../tools/text.js";
import { makeCalls } from "./calls.js";
import { compact } from "./compaction.js";
import { evaluate } from "./evaluate.js";
import { breach } from "./guards.js";
import type { Preset } from "./options.js";
import { parse } from "./parse.js";
import { followPlan } from "./planner.js";
import { buildReport } from "./result.js";
import type { Stage } from "./stage.js";
import type { Thread } from "./thread.js";
import { DELEGATE } from "./toolbox.js";
import { messagesOf } from "./transcript.js";

export interface PlacedStage {
  readonly name: string;
  /** Once before the first turn, in each turn, or whenever the run ends or pauses. */
  readonly when: "start" | "turn" | "end";
  run(thread: Thread): void | Promise<void>;
}

type Stages = Record<string, PlacedStage["run"]>;

const START: Stages = {
  async input(thread) {
    const { run, role, task, signal } = thread;
    const { files = [] } = run.input;
    const images = (role.options.model.acceptsImages && run.input.images) || [];
    const scope = run.conversation.settings.memoryScope;
    const pack = role.options.memory ? await run.host.memory.recall(task, { scope, signal }) : undefined;
    // A thread that joins work in progress has not seen the steps being made.
    const joins = thread.parent && (role.hasSteps || role.preset === "evaluator") && run.hasSession;
    const limit = Math.min(thread.window / 2, 12_000);
    const program = joins && (await thread.withSession((session) => programText(session, limit)));
    const texts = [
      task,
      files.length && `Files in the workspace: ${listed(files, 100)}`,
      pack?.text && `Notes from memory that may help:\n${pack.text}`,
      program && `The program so far:\n${program}`,
    ];
    thread.input = [...texts.flatMap((text) => (text ? [{ type: "text", text } as const] : [])), ...images];
  },
  plan: followPlan,
};

const TURN: Stages = {
  async context(thread) {
    if (thread.role.preset !== "minimal") await compact(thread);
    thread.request.messages = messagesOf(thread.transcript.exchanges);
  },
  async "system-prompt"(thread) {
    thread.request.system = (await thread.fixedPrompt()).system;
  },
  guards(thread) {
    for (let guarded: Thread | undefined = thread; guarded; guarded = guarded.parent) {
      const found = breach(guarded.role.options.guards ?? {}, guarded.spending);
      if (found) guarded.stop(...found);
    }
  },
  cache({ request }) {
    // The second mark is where the last prompt ended, however many messages have come since.
    const marks = [request.messages.length - 1, request.messages.findLastIndex(({ role }) => role === "assistant") - 1];
    request.cacheSystem = true;
    request.messages = request.messages.map((message, at) =>
      marks.includes(at) ? { ...message, cache: true } : message,
    );
  },
  async model(thread) {
    const { listeners } = thread.run;
    const onDelta = (delta: ModelDelta) =>
      thread.emit(
        delta.type === "restart" ? { type: "reply-restart" } : { type: `${delta.type}-delta`, text: delta.text },
      );
    const streams = listeners.hears("text-delta") || listeners.hears("reasoning-delta");
    thread.reply = await thread.generate({ ...thread.request, ...(streams && { onDelta }) });
  },
  usage(thread) {
    if (thread.reply) thread.charge("reply", thread.reply.usage);
  },
  reasoning(thread) {
    // Local models often think aloud in tags. Code that they only consider there must not run.
    const [tagged = "", thought = ""] = /^\s*<think>(.*?)(?:<\/think>\s*|$)/s.exec(thread.text) ?? [];
    thread.text = thread.text.slice(tagged.length);
    const parts = thread.reply?.message.content.flatMap((part) => (part.type === "reasoning" ? part.text : [])) ?? [];
    const text = [...parts, thought].join("\n").trim();
    if (text) thread.emit({ type: "reasoning", text });
  },
  parse,
  tools(thread) {
    const first = thread.calls.findIndex((call) => call.name === DELEGATE);
    return makeCalls(thread, first < 0 ? thread.calls.length : first);
  },
  // It also makes the calls that follow a delegation, which may rely on its work.
  delegation: (thread) => makeCalls(thread, thread.calls.length),
  evaluation: evaluate,
  continue(thread) {
    const { feedback, checkpoint, role, calls } = thread;
    if (feedback && !calls.length && checkpoint.rejections >= (role.options.maxRevisions ?? 2)) {
      thread.stop("answer-rejected", `The answer was not accepted. ${feedback}`);
    }
    thread.done = !calls.length && !feedback;
  },
  emit: (thread) => thread.emit({ type: "turn-end", text: thread.text, done: thread.done }),
};

const END: Stages = {
  memory({ run, role, task, checkpoint, conversation }) {
    const { memory } = role.options;
    if (!checkpoint.done || typeof memory !== "object" || !memory.rememberAnswers) return;
    const about = { id: digest(run.id), conversation, source: `conversation ${conversation}` };
    const scope = run.conversation.settings.memoryScope;
    run.host.memory.add(`Task: ${task}\nAnswer: ${checkpoint.answer}`, { ...about, scope });
  },
  async result(thread) {
    thread.report = await buildReport(thread);
  },
};

const LEFT_OUT_OF_MINIMAL = ["cache", "reasoning"];

/** The preset's stages, with the user's in their places. */
export function arrange(preset: Preset, custom: readonly Stage[]): PlacedStage[] {
  const stages = Object.entries({ start: START, turn: TURN, end: END })
    .flatMap(([when, group]) => Object.entries(group).map(([name, run]) => ({ name, when, run }) as PlacedStage))
    .filter(({ name }) => preset !== "minimal" || !LEFT_OUT_OF_MINIMAL.includes(name));
  for (const stage of custom) {
    const { name, before, after } = stage;
    const at = stages.findIndex((placed) => placed.name === (before ?? after ?? name));
    const anchor = stages[at];
    const isNew = before !== undefined || after !== undefined;
    if (!anchor || (isNew && stages.some((placed) => placed.name === name))) {
      const names = stages.map((placed) => placed.name).join(", ");
      const rule = "take the name of a stage, or have a new name and go `before` or `after` one";
      throw new StepgraphError("BAD_ARGUMENT", `The stage ${JSON.stringify(name)} must ${rule}: ${names}.`);
    }
    const run = (thread: Thread) => stage.run(thread, async () => (isNew ? undefined : anchor.run(thread)));
    stages.splice(after === undefined ? at : at + 1, isNew ? 0 : 1, { name, when: anchor.when, run });
  }
  return stages;
}
